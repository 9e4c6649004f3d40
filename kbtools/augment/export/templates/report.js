const PAGE_SIZE = 25;
const ROLES = ["head", "relation", "tail"];
const select = (selector) => document.querySelector(selector);
const { run, columns } = JSON.parse(select("#decisions").textContent);
const names = Object.keys(columns);
const rows = columns.verdict.map((_, index) => Object.fromEntries(names.map((name) => [name, columns[name][index]])));
const searchTexts = rows.map((row) =>
  [...ROLES, "verdict", "reason", "witness", "sentence", "source"].map((name) => row[name]).join(" ").toLowerCase());
const order = [...rows.keys()].sort((first, second) => rows[second].doubt - rows[first].doubt);
const storageKey = `kbtools review ${run}`;
const edits = loadEdits(); // By row index: the cells that the reviewer has set.
let verdictFilter = "";
let matches = [];
let visibleCount = PAGE_SIZE;

function loadEdits() {
  try {
    return JSON.parse(localStorage.getItem(storageKey)) ?? {};
  } catch {
    return {};
  }
}

function storeEdits() {
  let status = `${Object.keys(edits).length.toLocaleString("en")} of ${rows.length.toLocaleString("en")} reviewed`;
  try {
    localStorage.setItem(storageKey, JSON.stringify(edits));
  } catch {
    status += "; this browser cannot store progress, so save before you close the page";
  }
  select("#progress").textContent = status;
}

function createElement(tag, textContent, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent }, properties);
}

// A node may be an inflection of its mention, so a word matches by its stem.
function highlightMentions(sentence, row) {
  const splitWords = (text) => text.split(/([\p{L}\p{N}]+)/u);
  const stem = (word) => word.toLowerCase().replace(/(?<=..)(ies|ing|ed|es|s|e|y)$/, "");
  const [headStems, tailStems] = [row.head, row.tail].map((name) => new Set(splitWords(name).map(stem)));
  return splitWords(sentence).map((part, index) => {
    const role = index % 2 && ((headStems.has(stem(part)) && "head") || (tailStems.has(stem(part)) && "tail"));
    return role ? createElement("mark", part, { className: role }) : part;
  });
}

function renderRow(index) {
  const row = { ...rows[index], ...edits[index] };
  const element = createElement("tr", "", { className: row.verdict, tabIndex: 0 });
  element.dataset.index = index;
  const buttons = [["a", "Accept"], ["r", "Reject"], ["e", "Edit"]].map(([key, label]) =>
    createElement("button", label, { tabIndex: -1, onclick: () => ACTIONS[key](element) }));
  const status = createElement("small", index in edits ? `reviewed; was ${rows[index].verdict}` : "");
  element.insertCell().append(createElement("span", row.verdict), status, ...buttons);
  element.insertCell().append(createElement("b", row.head), ` ${row.relation} `, createElement("b", row.tail));
  element.insertCell().append(row.score?.toFixed(2) ?? "");
  const evidence = row.witness || (row.nearest && `nearest: ${row.nearest}`);
  element.insertCell().append(row.reason, createElement("small", evidence));
  const location = [row.source, row.page ? `page ${row.page}` : `line ${row.line}`].filter(Boolean).join(", ");
  const sentence = highlightMentions(row.sentence, row);
  element.insertCell().append(createElement("small", row.previous_sentence), ...sentence, createElement("small", location));
  return element;
}

function showMore(count) {
  select("tbody").append(...matches.slice(visibleCount, visibleCount + count).map(renderRow));
  visibleCount += count;
  select("#more").hidden = matches.length <= visibleCount;
}

function applyFilters() {
  const words = select("#search").value.toLowerCase().split(/\s+/);
  matches = order.filter((index) =>
    rows[index].verdict.startsWith(verdictFilter) && words.every((word) => searchTexts[index].includes(word)));
  select("#match-count").textContent = `${matches.length.toLocaleString("en")} found`;
  select("tbody").replaceChildren();
  visibleCount = 0;
  showMore(PAGE_SIZE);
}

function focusNext(element) {
  if (!element.nextElementSibling) showMore(PAGE_SIZE);
  (element.nextElementSibling ?? element).focus();
}

// With no `cells`, the row returns to the run's decision. Returns the row's new element.
function updateRow(element, cells) {
  const index = element.dataset.index;
  if (cells) edits[index] = { ...edits[index], ...cells };
  else delete edits[index];
  storeEdits();
  return replaceRow(element);
}

function replaceRow(element) {
  const replacement = renderRow(element.dataset.index);
  element.replaceWith(replacement);
  replacement.focus();
  return replacement;
}

function openEditor(element) {
  const row = { ...rows[element.dataset.index], ...edits[element.dataset.index] };
  const form = createElement("form", "");
  const inputs = ROLES.map((name) =>
    createElement("input", "", { name, ariaLabel: name, defaultValue: row[name], required: true, pattern: ".*\\S.*" }));
  form.append(...inputs, createElement("button", "Accept the edit"));
  form.onsubmit = (event) => {
    event.preventDefault();
    // An input drops line breaks, so only the cells that were typed in are taken.
    const changed = inputs.filter((input) => input.value !== row[input.name].replace(/[\r\n]/g, ""));
    const cells = Object.fromEntries(changed.map((input) => [input.name, input.value.trim()]));
    focusNext(updateRow(element, { ...cells, verdict: "accepted" }));
  };
  form.onkeydown = (event) => {
    if (event.key === "Escape") replaceRow(element);
  };
  element.cells[1].replaceChildren(form);
  inputs[0].focus();
  inputs[0].select();
}

const ACTIONS = {
  a: (element) => focusNext(updateRow(element, { verdict: "accepted" })),
  r: (element) => focusNext(updateRow(element, { verdict: "rejected" })),
  e: openEditor,
  u: (element) => updateRow(element),
  j: focusNext,
  k: (element) => element.previousElementSibling?.focus(),
};
const KEY_ALIASES = { ArrowDown: "j", ArrowUp: "k" };

document.onkeydown = (event) => {
  const action = ACTIONS[KEY_ALIASES[event.key] ?? event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey || event.target.closest("form, input")) return;
  const element = event.target.closest("tbody tr");
  if (element) action(element);
  else if (event.key === "j") select("tbody tr")?.focus();
  else return;
  event.preventDefault();
};

select("#save").onclick = () => {
  const lines = rows.map(({ previous_sentence, ...row }, index) => `${JSON.stringify({ ...row, ...edits[index] })}\n`);
  const href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
  createElement("a", "", { href, download: `review-${run}.jsonl` }).click();
};

const filterButtons = document.querySelectorAll(".stages button");
for (const button of filterButtons) {
  button.onclick = () => {
    for (const other of filterButtons) other.ariaPressed = other === button;
    verdictFilter = button.value;
    applyFilters();
  };
}
select("#search").oninput = applyFilters;
select("#more").onclick = () => showMore(4 * PAGE_SIZE);
applyFilters();
storeEdits();
