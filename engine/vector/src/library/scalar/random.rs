//! Random values, a new one for each row.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_128;

use super::hashes::Murmur3;
use super::prelude::*;
use crate::text::write_hex;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["rand", "random"],
        about: "A random number from 0 up to 1. With a seed, the rows take the numbers of a fixed sequence.",
        example: ("rand(0)", "0.7604953758285915"),
        forms: Custom(|site| bind(site, Generator::uniform)),
    },
    Function {
        names: &["randn"],
        about: "As `rand`, from the standard normal distribution.",
        example: ("randn(0)", "1.6034991609278433"),
        forms: Custom(|site| bind(site, Generator::normal)),
    },
    Function {
        names: &["uuid"],
        about: "A random UUID, of version 4.",
        example: ("length(uuid())", "36"),
        forms: Custom(|site| Ok(Kernel::new(site.takes(0, &[])?, STRING, uuid).draws())),
    },
];

fn bind(site: &Site, draw: fn(&mut Generator) -> f64) -> Result<Kernel> {
    site.expect_count(0..=1)?;
    let Some(seed) = site.args.first() else {
        let body = move |args: &Args| {
            let mut generator = Generator::new(fresh_bits(args)(0) as i64);
            args.map_rows(None, |_| draw(&mut generator))
        };
        return Ok(Kernel::new([], DOUBLE, body).draws());
    };
    if seed.constant.is_none() {
        return Err(site.mismatch("SEED_EXPRESSION_IS_UNFOLDABLE", "needs a constant as its seed"));
    }
    if !seed.data_type.is_integral() && seed.data_type != DataType::Void {
        return Err(site.wrong_type(0, "an integer"));
    }
    // All batches draw from the one sequence, in the order in which they come.
    let generator = Mutex::new(Generator::new(site.integer(0).unwrap_or(0)));
    let body = move |args: &Args| {
        let mut generator = generator.lock();
        args.map_rows(None, |_| draw(&mut generator))
    };
    Ok(Kernel::new([BIGINT], DOUBLE, body).draws())
}

fn uuid(args: &Args) -> Result<ArrayRef> {
    let bits = fresh_bits(args);
    args.write_rows(None, |out, row| {
        let mut bytes = bits(row).to_be_bytes();
        bytes[6] = 0x40 | (bytes[6] & 0x0f);
        bytes[8] = 0x80 | (bytes[8] & 0x3f);
        for group in [0..4, 4..6, 6..8, 8..10, 10..16] {
            if group.start > 0 {
                out.push('-');
            }
            write_hex(out, &bytes[group]);
        }
    })
}

/// Bits for each row: a hash of the query's seed and of a number that no other row in this process has.
fn fresh_bits(args: &Args) -> impl Fn(usize) -> u128 {
    static BATCHES: AtomicU64 = AtomicU64::new(0);
    let (batch, seed) = (BATCHES.fetch_add(1, Ordering::Relaxed), args.context.seed);
    move |row| xxh3_128([seed, batch, row as u64].map(u64::to_le_bytes).as_flattened())
}

/// The xorshift generator that Spark uses, so that a seed gives the numbers of Spark's first partition.
struct Generator {
    state: u64,
    /// Normal numbers come in pairs.
    spare: Option<f64>,
}

impl Generator {
    fn new(seed: i64) -> Self {
        const SCALA_ARRAY_SEED: u32 = 0x3c07_4a61;
        let low = Murmur3::of_bytes(&seed.to_be_bytes(), SCALA_ARRAY_SEED);
        let high = Murmur3::of_bytes(&seed.to_be_bytes(), low);
        Self { state: u64::from(high) << 32 | u64::from(low), spare: None }
    }

    fn bits(&mut self, count: u32) -> u64 {
        self.state ^= self.state << 21;
        self.state ^= self.state >> 35;
        self.state ^= self.state << 4;
        self.state & ((1 << count) - 1)
    }

    fn uniform(&mut self) -> f64 {
        (self.bits(26) << 27 | self.bits(27)) as f64 / (1u64 << 53) as f64
    }

    /// Marsaglia's polar method.
    fn normal(&mut self) -> f64 {
        if let Some(spare) = self.spare.take() {
            return spare;
        }
        // The one state that xorshift never leaves would never give a point inside the circle.
        self.state = self.state.max(1);
        loop {
            let (x, y) = (2.0 * self.uniform() - 1.0, 2.0 * self.uniform() - 1.0);
            let square = x * x + y * y;
            if square < 1.0 && square != 0.0 {
                let stretch = (-2.0 * libm::log(square) / square).sqrt();
                self.spare = Some(y * stretch);
                return x * stretch;
            }
        }
    }
}
