//! Decimals: an unscaled `i128`, whose precision and scale belong to its type.

use arrow_buffer::i256;

use crate::{DataType, ValueError, text};

pub const MAX_PRECISION: u8 = 38;

/// How many digits a decimal type has, and how many of them follow the point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digits {
    pub precision: u8,
    pub scale: u8,
}

impl Digits {
    /// The digits of a decimal, or those that Spark gives an integer type.
    pub fn of(data_type: &DataType) -> Option<Self> {
        let (precision, scale) = match *data_type {
            DataType::Decimal { precision, scale } => (precision, scale),
            DataType::TinyInt => (3, 0),
            DataType::SmallInt => (5, 0),
            DataType::Int => (10, 0),
            DataType::BigInt => (20, 0),
            _ => return None,
        };
        Some(Self { precision, scale })
    }

    /// Those of the decimal that Spark casts a value to where a function takes only decimals.
    pub fn for_any(data_type: &DataType) -> Self {
        match data_type {
            DataType::Float => Self { precision: 14, scale: 7 },
            DataType::Double => Self { precision: 30, scale: 15 },
            other => Self::of(other).unwrap_or(Self { precision: MAX_PRECISION, scale: 18 }),
        }
    }

    /// The type of a result that needs these digits. Past 38, the fraction gives way, down to `least_scale`.
    pub fn bounded(whole: u8, scale: u8, least_scale: u8) -> Self {
        if whole + scale <= MAX_PRECISION {
            return Self { precision: whole + scale, scale };
        }
        Self { precision: MAX_PRECISION, scale: MAX_PRECISION.saturating_sub(whole).max(scale.min(least_scale)) }
    }

    /// The digits before the point.
    pub fn whole(self) -> u8 {
        self.precision - self.scale
    }

    pub fn data_type(self) -> DataType {
        DataType::Decimal { precision: self.precision, scale: self.scale }
    }

    #[inline]
    pub fn holds(self, unscaled: i128) -> bool {
        unscaled.unsigned_abs() < power_of_ten(self.precision).unsigned_abs()
    }

    /// A value of scale `scale` in this type, rounded half away from zero.
    #[inline]
    pub fn fit(self, unscaled: i128, scale: u8) -> Option<i128> {
        let rescaled = match self.scale.checked_sub(scale) {
            Some(more) => unscaled.checked_mul(power_of_ten(more))?,
            None => Rounding::HalfUp.divide(unscaled, power_of_ten(scale - self.scale)),
        };
        self.holds(rescaled).then_some(rescaled)
    }

    #[cold]
    pub fn out_of_range(self, value: &str) -> ValueError {
        let message = format!("{value} does not fit {}; use a wider type, or try_cast for NULL", self.data_type());
        ValueError::new("NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION", message)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// To the nearest, and a tie away from zero.
    HalfUp,
    /// To the nearest, and a tie to the even one.
    HalfEven,
    Floor,
    Ceiling,
}

impl Rounding {
    /// `divisor` is not zero.
    #[inline]
    pub fn divide(self, value: i128, divisor: i128) -> i128 {
        let (quotient, rest) = (value / divisor, (value % divisor).unsigned_abs());
        let negative = (value < 0) != (divisor < 0);
        let away = match self {
            Self::HalfUp => rest >= divisor.unsigned_abs() - rest,
            Self::HalfEven => rest + quotient.unsigned_abs() % 2 > divisor.unsigned_abs() - rest,
            Self::Floor => rest > 0 && negative,
            Self::Ceiling => rest > 0 && !negative,
        };
        quotient + if negative { -i128::from(away) } else { i128::from(away) }
    }

    /// `value` without its last `digits` digits, however many it has.
    pub fn drop_digits(self, value: i128, digits: u64) -> i128 {
        match u8::try_from(digits) {
            Ok(digits @ ..=MAX_PRECISION) => self.divide(value, power_of_ten(digits)),
            _ => self.divide(value.signum(), 10),
        }
    }
}

/// `amount * numerator / denominator`, rounded half away from zero. `denominator` is not zero.
pub fn times_ratio(amount: i64, numerator: i128, denominator: i128) -> Option<i64> {
    let result = match numerator.checked_mul(amount.into()).filter(|product| *product != i128::MIN) {
        Some(product) if denominator == 1 => product,
        Some(product) => Rounding::HalfUp.divide(product, denominator),
        None => divide_wide(i256::from(amount) * i256::from_i128(numerator), i256::from_i128(denominator))?,
    };
    result.try_into().ok()
}

/// The quotient, rounded half away from zero, if it fits. `divisor` is not zero.
pub fn divide_wide(dividend: i256, divisor: i256) -> Option<i128> {
    let rest = (dividend % divisor).wrapping_abs();
    let carry = if rest >= divisor.wrapping_abs() - rest { dividend.signum() * divisor.signum() } else { i256::ZERO };
    (dividend / divisor + carry).to_i128()
}

/// `exponent` is at most 38.
#[inline]
pub fn power_of_ten(exponent: u8) -> i128 {
    static POWERS: [i128; MAX_PRECISION as usize + 1] = {
        let mut powers = [1; _];
        let mut at = 1;
        while at < powers.len() {
            powers[at] = powers[at - 1] * 10;
            at += 1;
        }
        powers
    };
    POWERS[usize::from(exponent)]
}

/// The nearest double.
#[inline]
pub fn to_double(unscaled: i128, scale: u8) -> f64 {
    // One division rounds correctly when both of its operands are exact.
    if unscaled.unsigned_abs() < 1 << 53 && scale <= 18 {
        return unscaled as i64 as f64 / power_of_ten(scale) as i64 as f64;
    }
    text::nearest_float(unscaled, -i32::from(scale))
}
