// Reading a typed cell as `predict` does. The steps and the patterns are those of cells/parsing.py.
//
// A cell is { kind, value }. Its kind is "blank", "unreadable", "unseen", "level" with the level's
// code, or "number" with the number. A date is a number of days since 1970.
const SECONDS_PER_DAY = 86400;
const EXCEL_DAY_OF_1970 = 25569;
const PLAIN_NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const BLANK = { kind: "blank" };

const syntax = model.syntax;
const compiled = ([source, flags]) => new RegExp(source, flags);
const patterns = Object.fromEntries(
  Object.entries(syntax.patterns).map(([name, pattern]) => [name, compiled(pattern)]),
);
const numberCell = (value) => ({ kind: "number", value });
const plainNumber = (text) => (PLAIN_NUMBER.test(text) ? Number(text) : NaN);
const translated = (text, table) => [...text].map((sign) => table[sign] ?? sign).join("");

function readCell(column, typed) {
  if (column.kind === "category") {
    if (typed === "") return BLANK;
    return typed === "other" ? { kind: "unseen" } : { kind: "level", value: Number(typed) };
  }
  const trimmed = typed.trim();
  if (syntax.blankWords.includes(trimmed)) return BLANK;
  const text = translated(trimmed, syntax.halfWidth);
  const value = column.kind === "date" ? readDate(column, text) : readNumber(column, text);
  if (column.kind === "number" && syntax.blankNumbers.includes(value)) return BLANK;
  return Number.isFinite(value) ? numberCell(value) : { kind: "unreadable" };
}

// The model's decimal mark is tried first, so it settles a cell such as 1,234.
function readNumber(column, typed) {
  let text = typed.replace(patterns.bound, "");
  const unit = text.match(patterns.unit)?.[2] ?? text.match(patterns.currencySign)?.[0];
  if (unit && column.unit && unit !== column.unit) return NaN;
  text = text.replace(patterns.unit, "$1").replace(/^'/, "");
  const truth = ["false", "true"].indexOf(text.toLowerCase());
  if (truth >= 0) return truth;
  text = text.replace(patterns.withCurrency, "$1$2").replace(patterns.accountingNegative, "-$1$2");
  const marks = column.notation === "," ? [",", "."] : [".", ","];
  const numbers = marks
    .filter((mark) => patterns[mark].test(text))
    .map((mark) => Number(translated(text, syntax.plainSigns[mark])));
  return numbers.find(Number.isFinite) ?? readDuration(text);
}

// A time of day or a duration, in days.
function readDuration(typed) {
  const text = typed.toLowerCase();
  const clock = text.match(patterns.clock)?.groups;
  if (clock) {
    const seconds = (clock.minus ? -1 : 1) * secondsOf(clock);
    return (amountOf(clock.days) * SECONDS_PER_DAY + seconds) / SECONDS_PER_DAY;
  }
  const [, minus, days, hour, minute, second] = text.match(patterns.isoDuration) ?? [];
  if (minus === undefined) return NaN;
  const seconds = amountOf(days) * SECONDS_PER_DAY + secondsOf({ hour, minute, second });
  return ((minus ? -1 : 1) * seconds) / SECONDS_PER_DAY;
}

function amountOf(group) {
  return Number(group?.replace(",", ".")) || 0;
}

function secondsOf({ before, after, hour, minute, second }) {
  const half = before ?? after;
  const isAfternoon = half === "pm" || half === "下午";
  const hours = half ? (amountOf(hour) % 12) + (isAfternoon ? 12 : 0) : amountOf(hour);
  return (hours * 60 + amountOf(minute)) * 60 + amountOf(second);
}

function readDate(column, typed) {
  const number = plainNumber(typed);
  if (number >= 10000 && number <= 99999) return number - EXCEL_DAY_OF_1970;
  if (number >= 1e7 && number <= 3e7) {
    return daysOf(...`${Math.trunc(number)}`.match(/(....)(..)(..)/).slice(1).map(Number));
  }
  const text = typed.toLowerCase().replace(patterns.weekday, "");
  const time = text.match(patterns.time);
  const day = time ? text.slice(0, time.index) : text;
  const days = dateOrders(column, day)
    .map((order) => readDay(day, order))
    .find(Number.isFinite);
  const start = days ?? readPeriod(text);
  return (start * SECONDS_PER_DAY + (time ? secondsInUtc(time.groups) : 0)) / SECONDS_PER_DAY;
}

function dateOrders(column, text) {
  const order = column.notation ?? (/^\d\d?\./.test(text) ? "dmy" : "mdy");
  return { dmy: ["dmy", "mdy"], mdy: ["mdy", "dmy"], ymd: ["ymd"] }[order];
}

function secondsInUtc(groups) {
  const sign = groups.zone?.startsWith("-") ? -1 : 1;
  const offsetMinutes = amountOf(groups.zone) * 60 + sign * amountOf(groups.zone_minute);
  return secondsOf(groups) - offsetMinutes * 60;
}

function readDay(typed, order) {
  const text = typed
    .replace(patterns.monthName, (name) => syntax.monthNumbers[name])
    .replace(/(m\d+) ([-/.])/, "$1$2");
  for (const [pattern, rewrites] of syntax.dates) {
    if (!compiled(pattern).test(text)) continue;
    const yearFirst = text.replace(compiled(pattern), rewrites[order]).replace("月", "");
    const [year, month, day] = yearFirst.split("-");
    return day.length > 2 ? NaN : daysOf(fullYear(year), Number(month), Number(day));
  }
  return NaN;
}

// The first day of a quarter, a week or a month.
function readPeriod(text) {
  const matches = syntax.periods.map((pattern) => text.match(compiled(pattern)));
  const groups = matches.find(Boolean)?.groups;
  if (!groups) return NaN;
  const year = fullYear(groups.year);
  if (groups.week) return isoWeekDay(year, Number(groups.week), Number(groups.weekday ?? 1));
  if (groups.month) {
    const month = syntax.monthNumbers[groups.month]?.slice(1) ?? groups.month;
    return daysOf(year, Number(month), 1);
  }
  const written = groups.quarter ?? groups.named;
  const quarter = "一二三四".indexOf(written) + 1 || Number(written);
  return daysOf(year, 3 * quarter - 2, 1);
}

function isoWeekDay(year, week, weekday) {
  // Week 1 is the one that has 4 January, and day 0 was a Thursday.
  const firstMonday = (of) => 7 * Math.floor((daysOf(of, 1, 4) + 3) / 7) - 3;
  const monday = firstMonday(year) + 7 * (week - 1);
  return week >= 1 && monday < firstMonday(year + 1) ? monday + weekday - 1 : NaN;
}

// As in Excel, a year of two digits is from 1950 to 2049.
function fullYear(digits) {
  const year = Number(digits);
  if (digits.length !== 2) return year;
  return year + (year < 50 ? 2000 : 1900);
}

// NaN if there is no such day.
function daysOf(year, month, day) {
  const date = new Date(0);
  date.setUTCFullYear(year, month - 1, day);
  const exists = date.getUTCMonth() === month - 1 && date.getUTCDate() === day;
  return exists ? date.getTime() / 1000 / SECONDS_PER_DAY : NaN;
}

// The text to put in a field, which `readCell` reads back as this cell.
function typedText(column, cell) {
  if (column.kind === "category") return `${cell.value}`;
  if (column.kind === "date") return dateText(cell.value);
  return `${cell.value}`.replace(".", column.notation ?? ".");
}

function dateText(days) {
  const date = new Date(Math.round(days * SECONDS_PER_DAY) * 1000);
  if (Number.isNaN(date.getTime())) return `${days}`;
  return date.toISOString().replace("T", " ").replace(".000Z", "").replace(" 00:00:00", "");
}
