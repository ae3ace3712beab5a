"use strict";

const PAGE_SIZE = 50; // Errors rendered at a time.
const CONTEXT_LENGTH = 40; // Code points shown on each side of an error.
const MAX_EXCERPT_LENGTH = 240;

// Strings among the children become text nodes, never markup.
function createElement(tagName, className, ...children) {
  const element = document.createElement(tagName);
  element.className = className;
  element.append(...children);
  return element;
}

// Spans are [start, end, type], in code points. Returns the range of the text to show around them.
function getExcerptRange(characters, spans) {
  const start = Math.max(0, spans.reduce((minimum, span) => Math.min(minimum, span[0]), Infinity) - CONTEXT_LENGTH);
  const end = spans.reduce((maximum, span) => Math.max(maximum, span[1]), 0) + CONTEXT_LENGTH;
  return [start, Math.min(end, start + MAX_EXCERPT_LENGTH, characters.length)];
}

// Gold spans may overlap. Distributes sorted spans over rows in which none do.
function splitIntoRows(spans) {
  const rows = [];
  for (const span of spans) {
    const row = rows.find((candidate) => candidate.at(-1)[1] <= span[0]);
    if (row) row.push(span);
    else rows.push([span]);
  }
  return rows;
}

function renderRow(label, characters, [excerptStart, excerptEnd], spans) {
  const sliceText = (start, end) => characters.slice(start, Math.min(end, excerptEnd)).join("");
  const sentence = createElement("span", "sentence", excerptStart ? "…" : "");
  sentence.lang = "zh";
  let offset = excerptStart;
  for (const [start, end, type] of spans.filter(([start]) => start < excerptEnd)) {
    const mark = createElement("mark", "", sliceText(start, end));
    mark.dataset.type = type;
    sentence.append(sliceText(offset, start), mark);
    offset = end;
  }
  sentence.append(sliceText(offset, excerptEnd), excerptEnd < characters.length ? "…" : "");
  return createElement("p", label, createElement("span", "row-label", label), sentence);
}

// `pattern` is the search, or null. A match outside the excerpt gets a row of its own.
function renderError(error, text, characters, pattern) {
  const range = getExcerptRange(characters, [...error.gold, ...error.predicted]);
  const rows = ["gold", "predicted"].flatMap((label) =>
    splitIntoRows(error[label]).map((spans) => renderRow(label, characters, range, spans)),
  );
  if (pattern && !pattern.test(characters.slice(...range).join(""))) {
    const match = pattern.exec(text);
    const start = Array.from(text.slice(0, match.index)).length;
    const spans = [[start, start + Array.from(match[0]).length, ""]];
    rows.push(renderRow("match", characters, getExcerptRange(characters, spans), spans));
  }
  const summary = createElement(
    "div",
    "summary",
    createElement("b", "category", error.category),
    createElement("span", "score", error.score === null ? "" : `confidence ${error.score.toFixed(2)}`),
    createElement("span", "location", error.location),
  );
  return createElement("li", "", summary, createElement("div", "", ...rows));
}

// Returns the function that applies the section's filters to its list.
function createErrorList(section) {
  const findElement = (selector) => section.querySelector(selector);
  const { types, texts, errors } = JSON.parse(findElement("script").textContent);
  const [category, type, query] = ["category", "type", "query"].map((name) => findElement(`[name=${name}]`));
  const list = findElement("ol");
  const characterCache = [];
  let matches = [];
  let pattern = null;

  function showNextPage() {
    for (const error of matches.slice(list.childElementCount, list.childElementCount + PAGE_SIZE)) {
      const text = texts[error.textIndex];
      list.append(renderError(error, text, (characterCache[error.textIndex] ??= Array.from(text)), pattern));
    }
    const [shownCount, matchCount] = [list.childElementCount, matches.length].map((n) => n.toLocaleString("en"));
    findElement("output").value = `Showing ${shownCount} of ${matchCount}.`;
    findElement(".more").hidden = shownCount === matchCount;
  }

  function applyFilters() {
    const escapedQuery = query.value.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    pattern = escapedQuery ? new RegExp(escapedQuery, "iu") : null;
    const textMatches = texts.map((text) => !pattern || pattern.test(text));
    const hasType = (span) => span[2] === type.value;
    matches = errors.filter(
      (error) =>
        (!category.value || error.category === category.value) &&
        (!type.value || error.gold.some(hasType) || error.predicted.some(hasType)) &&
        textMatches[error.textIndex],
    );
    list.replaceChildren();
    showNextPage();
  }

  type.append(...types.map((name) => new Option(name, name)));
  findElement(".filters").addEventListener("input", applyFilters);
  findElement(".more").addEventListener("click", showNextPage);
  return applyFilters;
}

const sections = [...document.querySelectorAll("section")];
const tabs = [...document.querySelectorAll("nav button")];
const controls = [...document.querySelectorAll(".filters [name]")];
const filterFunctions = sections.map(createErrorList);

function selectTab(tabIndex) {
  sections.forEach((section, index) => (section.hidden = index !== tabIndex));
  tabs.forEach((tab, index) => tab.setAttribute("aria-pressed", index === tabIndex));
}

// The history entry holds the tab and the filters, so that Back and reloading show the same list.
function saveState() {
  const tabIndex = sections.findIndex((section) => !section.hidden);
  history.replaceState({ tabIndex, values: controls.map((control) => control.value) }, "");
}

function restoreState() {
  const { tabIndex = 0, values = [] } = history.state ?? {};
  controls.forEach((control, index) => {
    control.value = values[index] ?? "";
    if (control.selectedIndex < 0) control.value = ""; // The file was rewritten, and lacks that option.
  });
  selectTab(tabIndex < tabs.length ? tabIndex : 0);
  filterFunctions.forEach((applyFilters) => applyFilters());
}

tabs.forEach((tab, index) =>
  tab.addEventListener("click", () => {
    selectTab(index);
    saveState();
  }),
);
document.addEventListener("input", saveState);
addEventListener("pageshow", (event) => event.persisted && restoreState()); // Chromium clears autocomplete=off fields.
restoreState();
