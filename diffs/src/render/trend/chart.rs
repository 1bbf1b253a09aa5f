//! A chart of one figure over the nights, as the coordinates that `trend.html` draws.

use crate::text::thousands;

pub const WIDTH: f64 = 480.0;
pub const HEIGHT: f64 = 230.0;
pub const LEFT: f64 = 76.0;
pub const RIGHT: f64 = WIDTH - 22.0;
pub const TOP: f64 = 12.0;
pub const BOTTOM: f64 = HEIGHT - 56.0;
/// About how many gaps an axis has between its ticks.
const GAPS: usize = 4;
/// Past this many nights, dots would hide the line.
const MOST_DOTS: usize = 60;

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    /// The change since the first night's base.
    Percent,
    Count(&'static str),
}

pub struct Series {
    pub name: &'static str,
    /// One for each night, if it has the figure.
    pub values: Vec<Option<f64>>,
}

pub struct Chart {
    pub title: &'static str,
    pub unit: Unit,
    /// The first is solid, and the second dashed.
    pub lines: Vec<Line>,
    pub value_ticks: Vec<Tick>,
    pub columns: Vec<Column>,
}

pub struct Line {
    pub name: &'static str,
    pub points: String,
    /// The last value, with its unit.
    pub latest: String,
}

pub struct Tick {
    pub y: f64,
    pub text: String,
    pub is_zero: bool,
}

/// One night's strip of a chart.
pub struct Column {
    pub x: f64,
    pub width: f64,
    /// Of the first series.
    pub y: Option<f64>,
    pub value: String,
    pub has_dot: bool,
    pub has_tick: bool,
}

impl Unit {
    pub fn axis(self) -> &'static str {
        match self {
            Unit::Percent => "Change (%)",
            Unit::Count(noun) => noun,
        }
    }

    fn text(self, value: f64) -> String {
        match self {
            Unit::Percent => crate::text::signed_percent(value),
            Unit::Count(_) => thousands(value as u64),
        }
    }
}

/// Round values that span these, and zero; and the step between them.
fn ticks(low: f64, high: f64, unit: Unit) -> (Vec<f64>, f64) {
    let least_step = match unit {
        Unit::Percent if high == low => 0.1,
        Unit::Percent => 0.0001,
        Unit::Count(_) => 1.0,
    };
    let wanted = ((high - low) / GAPS as f64).max(least_step);
    let power = 10f64.powf(wanted.log10().floor());
    let mut steps = [1.0, 2.0, 5.0].map(|factor| factor * power).into_iter();
    let step = steps.find(|&step| step >= wanted).unwrap_or(10.0 * power);
    let first = (low / step).floor() as i64;
    let last = ((high / step).ceil() as i64).max(first + 1);
    ((first..=last).map(|it| it as f64 * step).collect(), step)
}

impl Chart {
    pub fn new(title: &'static str, unit: Unit, series: &[Series]) -> Chart {
        let values = || series.iter().flat_map(|it| &it.values).flatten().copied();
        let (ticks, step) = ticks(
            values().fold(0.0, f64::min),
            values().fold(0.0, f64::max),
            unit,
        );
        let low = ticks[0];
        let high = ticks[ticks.len() - 1];
        let nights = series[0].values.len();
        let width = (RIGHT - LEFT) / nights as f64;
        let x = |night: usize| LEFT + width * (night as f64 + 0.5);
        let y = |value: f64| BOTTOM - (BOTTOM - TOP) * (value - low) / (high - low);

        let line = |series: &Series| {
            let point = |(night, value): (usize, &Option<f64>)| {
                value.map(|value| format!("{:.1},{:.1} ", x(night), y(value)))
            };
            let latest = series.values.iter().flatten().next_back();
            Line {
                name: series.name,
                points: series.values.iter().enumerate().filter_map(point).collect(),
                latest: latest.map(|&it| unit.text(it)).unwrap_or_default(),
            }
        };
        let decimals = (-step.log10()).ceil().max(0.0) as usize;
        let tick = |&value: &f64| Tick {
            y: y(value),
            text: match unit {
                Unit::Percent if value != 0.0 => format!("{value:+.decimals$}%"),
                _ => unit.text(value),
            },
            is_zero: value == 0.0,
        };
        let nights_per_tick = (nights - 1).div_ceil(GAPS).max(1);
        let column = |(night, value): (usize, &Option<f64>)| Column {
            x: x(night),
            width,
            y: value.map(y),
            value: value.map(|it| unit.text(it)).unwrap_or_default(),
            has_dot: nights <= MOST_DOTS,
            has_tick: (nights - 1 - night).is_multiple_of(nights_per_tick),
        };
        Chart {
            title,
            unit,
            lines: series.iter().map(line).collect(),
            value_ticks: ticks.iter().map(tick).collect(),
            columns: series[0].values.iter().enumerate().map(column).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(unit: Unit, values: &[f64]) -> Vec<String> {
        let values = values.iter().copied().map(Some).collect();
        let chart = Chart::new("", unit, &[Series { name: "", values }]);
        chart.value_ticks.into_iter().map(|it| it.text).collect()
    }

    #[test]
    fn ticks_are_round_and_span_the_values_and_zero() {
        assert_eq!(
            labels(Unit::Percent, &[-0.13, 0.45]),
            ["-0.2%", "0%", "+0.2%", "+0.4%", "+0.6%"]
        );
        assert_eq!(labels(Unit::Percent, &[0.0]), ["0%", "+0.1%"]);
        assert_eq!(labels(Unit::Count(""), &[2.0]), ["0", "1", "2"]);
        assert_eq!(labels(Unit::Count(""), &[9000.0]), ["0", "5,000", "10,000"]);
    }
}
