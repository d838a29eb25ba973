// Finds numbers that were typed with a decimal comma or a thousands separator, which a list would split in two.
// gatlab/spec_files.py has the same patterns for files.

const NUMBER_WITH_COMMA = /^[-+]?(\d{1,2}(,\d{3})+(\.\d+)?|\d+,\d+)(e[-+]?\d+)?$/i;
const COMMA_BEFORE_ZEROS = /(?<![\w.])\d+,0\d+/;
const WIDE_SEPARATOR = /\s*[,;]?\s+|;/;
// Without brackets around them, 0,5 and 1,500 look more like one number than like two.
const LIKELY_ONE_NUMBER = /^[-+]?(0,\d+|\d,\d{3})$/;

function inList(list) {
  // Where spaces separate the items, a comma without one is likely to be part of a number.
  const items = list.trim().split(WIDE_SEPARATOR);
  return (items.length > 1 && items.find((it) => NUMBER_WITH_COMMA.test(it))) || list.match(COMMA_BEFORE_ZEROS)?.[0];
}

function inBrackets(text) {
  const lists = text.replaceAll(/"([^"\\]|\\.)*"/g, '""').matchAll(/\[([^[\]]*)\]/g);
  return [...lists].map(([, list]) => inList(list)).find(Boolean);
}

function inBareList(text) {
  // No sweep repeats a value, as 0,5,1,5 would.
  const items = /^[-\d,]+$/.test(text) ? text.split(",").filter(Boolean) : [];
  return LIKELY_ONE_NUMBER.test(text) || new Set(items).size < items.length ? text : inBrackets(`[${text}]`);
}

const FINDERS = {
  value: (text) => (NUMBER_WITH_COMMA.test(text) ? text : inBrackets(text)),
  values: inBareList,
  json: inBrackets,
};

// What is wrong with the commas in text of this syntax, if anything.
export function commaFault(text, syntax) {
  const number = FINDERS[syntax]?.(text.trim());
  return (
    number &&
    `The comma in ${number} is unclear. Write numbers as 0.5 or 1000, and put a space after every comma of a list.`
  );
}
