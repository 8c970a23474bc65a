//! Time zones, named and resolved as Java does.

use std::sync::Arc;

use jiff::tz::{AmbiguousOffset, Offset, TimeZoneDatabase};

use crate::calendar::{DAYS_PER_CYCLE, MICROS_PER_SECOND};

/// The rules that turn an instant into a wall-clock time, and back. Cheap to clone.
#[derive(Clone, Debug)]
pub struct TimeZone {
    rules: Rules,
}

#[derive(Clone, Debug)]
enum Rules {
    Utc,
    /// Seconds east of Greenwich.
    Fixed(i32, Arc<str>),
    Region(jiff::tz::TimeZone),
}

/// Java's `ZoneId.SHORT_IDS`, which Spark accepts.
#[rustfmt::skip]
const SHORT_IDS: &[(&str, &str)] = &[
    ("ACT", "Australia/Darwin"), ("AET", "Australia/Sydney"), ("AGT", "America/Argentina/Buenos_Aires"),
    ("ART", "Africa/Cairo"), ("AST", "America/Anchorage"), ("BET", "America/Sao_Paulo"), ("BST", "Asia/Dhaka"),
    ("CAT", "Africa/Harare"), ("CNT", "America/St_Johns"), ("CST", "America/Chicago"), ("CTT", "Asia/Shanghai"),
    ("EAT", "Africa/Addis_Ababa"), ("ECT", "Europe/Paris"), ("EST", "-05:00"), ("HST", "-10:00"),
    ("IET", "America/Indiana/Indianapolis"), ("IST", "Asia/Kolkata"), ("JST", "Asia/Tokyo"), ("MIT", "Pacific/Apia"),
    ("MST", "-07:00"), ("NET", "Asia/Yerevan"), ("NST", "Pacific/Auckland"), ("PLT", "Asia/Karachi"),
    ("PNT", "America/Phoenix"), ("PRT", "America/Puerto_Rico"), ("PST", "America/Los_Angeles"),
    ("SST", "Pacific/Guadalcanal"), ("VST", "Asia/Ho_Chi_Minh"),
];

impl TimeZone {
    pub const fn utc() -> Self {
        Self { rules: Rules::Utc }
    }

    /// A region (`Asia/Seoul`), an offset (`+09:00`, `UTC+9`, `Z`) or a short id (`PST`). Letter case matters.
    pub fn parse(name: &str) -> Option<Self> {
        Self::parse_id(SHORT_IDS.iter().find(|(short, _)| *short == name).map_or(name, |(_, long)| long))
    }

    /// As [`Self::parse`], without the short ids.
    pub(crate) fn parse_id(name: &str) -> Option<Self> {
        if name == "UTC" {
            return Some(Self::utc());
        }
        if let Some(seconds) = fixed_offset(name) {
            return Some(Self { rules: Rules::Fixed(seconds, offset_id(name, seconds).into()) });
        }
        let region = TimeZoneDatabase::bundled().get(name).ok().filter(|region| region.iana_name() == Some(name))?;
        Some(Self { rules: Rules::Region(region) })
    }

    pub fn name(&self) -> &str {
        match &self.rules {
            Rules::Utc => "UTC",
            Rules::Fixed(_, name) => name,
            Rules::Region(region) => region.iana_name().unwrap_or_default(),
        }
    }

    /// Such as `EDT`; `None` where the zone database has no name that Java would agree with.
    pub(crate) fn write_abbreviation(&self, out: &mut String, instant: i64) -> Option<()> {
        let Rules::Region(region) = &self.rules else {
            out.push_str(self.name());
            return Some(());
        };
        let info = region.to_offset_info(within_rules(instant));
        (instant >= 0 && info.abbreviation().starts_with(char::is_alphabetic))
            .then(|| out.push_str(info.abbreviation()))
    }

    /// Seconds east of Greenwich at `instant`.
    #[inline]
    pub(crate) fn offset_at(&self, instant: i64) -> i32 {
        match &self.rules {
            Rules::Utc => 0,
            Rules::Fixed(seconds, _) => *seconds,
            Rules::Region(region) => region.to_offset(within_rules(instant)).seconds(),
        }
    }

    /// The wall-clock time at `instant`.
    #[inline]
    pub(crate) fn to_local(&self, instant: i64) -> i64 {
        instant.saturating_add(i64::from(self.offset_at(instant)) * MICROS_PER_SECOND)
    }

    /// The instant at which clocks show `local`, or `None` if a `TIMESTAMP` cannot hold it.
    ///
    /// A time that clocks skip moves forward by the length of the gap; one that they repeat is the earlier.
    #[inline]
    pub(crate) fn to_instant(&self, local: i64) -> Option<i64> {
        self.to_instant_preferring(local, None)
    }

    /// As [`Self::to_instant`], but a repeated time keeps the offset `preferred` if that is one of its two.
    #[inline]
    pub(crate) fn to_instant_preferring(&self, local: i64, preferred: Option<i32>) -> Option<i64> {
        let seconds = match &self.rules {
            Rules::Utc => 0,
            Rules::Fixed(seconds, _) => *seconds,
            Rules::Region(region) => offset_of_local(region, local, preferred),
        };
        local.checked_sub(i64::from(seconds) * MICROS_PER_SECOND)
    }
}

impl PartialEq for TimeZone {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

fn offset_of_local(region: &jiff::tz::TimeZone, local: i64, preferred: Option<i32>) -> i32 {
    match region.to_ambiguous_timestamp(Offset::UTC.to_datetime(within_rules(local))).offset() {
        AmbiguousOffset::Unambiguous { offset } => offset.seconds(),
        AmbiguousOffset::Fold { after, .. } if preferred == Some(after.seconds()) => after.seconds(),
        AmbiguousOffset::Gap { before, .. } | AmbiguousOffset::Fold { before, .. } => before.seconds(),
    }
}

/// A time that has the same offset as `micros`, within the years that `jiff` can hold.
fn within_rules(micros: i64) -> jiff::Timestamp {
    const CYCLE: i64 = DAYS_PER_CYCLE * 86_400;
    const YEAR_2770: i64 = 2 * CYCLE;
    let seconds = micros.div_euclid(MICROS_PER_SECOND);
    let seconds = if seconds > YEAR_2770 { YEAR_2770 + seconds % CYCLE } else { seconds.max(-YEAR_2770) };
    jiff::Timestamp::from_second(seconds).expect("the years 1170 to 3170 are in range")
}

/// Java's spelling of a fixed offset: `GMT-3` is `GMT-03:00`.
fn offset_id(name: &str, offset: i32) -> String {
    let prefix = name.split(['+', '-']).next().unwrap_or_default();
    let (sign, seconds) = (if offset < 0 { '-' } else { '+' }, offset.abs());
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, 0, 0) => if prefix.is_empty() { "Z" } else { prefix }.to_owned(),
        (hours, minutes, 0) => format!("{prefix}{sign}{hours:02}:{minutes:02}"),
        (hours, minutes, seconds) => format!("{prefix}{sign}{hours:02}:{minutes:02}:{seconds:02}"),
    }
}

/// The seconds east of Greenwich of a zone that needs no database: `Z`, `GMT`, `+9`, `-0330`, `UTC+05:45`.
pub(crate) fn fixed_offset(name: &str) -> Option<i32> {
    let offset = ["UTC", "GMT", "UT"].iter().find_map(|prefix| name.strip_prefix(prefix));
    if name == "Z" || offset == Some("") {
        return Some(0);
    }
    let (sign, digits) = match offset.unwrap_or(name).as_bytes() {
        [b'+', digits @ ..] => (1, digits),
        [b'-', digits @ ..] => (-1, digits),
        _ => return None,
    };
    const O: u8 = b'0';
    let pairs = match *digits {
        [h] => [[O, h], [O, O], [O, O]],
        [g, h] => [[g, h], [O, O], [O, O]],
        [h, b':', m] => [[O, h], [O, m], [O, O]],
        [h, b':', l, m] => [[O, h], [l, m], [O, O]],
        [g, h, b':', m] => [[g, h], [O, m], [O, O]],
        [g, h, l, m] | [g, h, b':', l, m] => [[g, h], [l, m], [O, O]],
        [h, b':', l, m, b':', r, s] => [[O, h], [l, m], [r, s]],
        [g, h, l, m, r, s] | [g, h, b':', l, m, b':', r, s] => [[g, h], [l, m], [r, s]],
        _ => return None,
    };
    let seconds = pairs.iter().try_fold(0, |total, [tens, ones]| {
        let valid = (b'0'..=b'5').contains(tens) && ones.is_ascii_digit();
        valid.then(|| total * 60 + i32::from((tens - O) * 10 + (ones - O)))
    })?;
    (seconds <= 18 * 3600).then_some(sign * seconds)
}
