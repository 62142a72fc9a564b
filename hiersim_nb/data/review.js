// The page of a review. `answers` holds, by row, the list of labels that a person has confirmed.
"use strict";
const $ = (selector) => document.querySelector(selector);
const { rows, choices, suggestions, tagged, key, file } = JSON.parse($("#state").textContent);
const cards = [...document.querySelectorAll("figure")];
const shown = new Map(choices.map(([label, name]) => [label, name]));
const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const folded = choices.map((names) => names.map(fold));
const store = `hiersim review ${key}`;
let answers = {}, kept = true, current = cards[0], matches = [], chosen = 0;

try {
  answers = JSON.parse(localStorage.getItem(store)) ?? {};
} catch {
  kept = false;
}

function draw(card) {
  const answer = answers[card.dataset.row], suggestion = suggestions[card.dataset.row];
  const names = (answer ?? suggestion).map((label) => shown.get(label) ?? label).join(", ");
  card.querySelector("b").textContent = answer ? `✓ ${names || "no tag"}` : `${names}?`;
  card.className = !answer ? "" : String(answer) === String(suggestion) ? "accepted" : "corrected";
}

function drawProgress() {
  const warning = kept ? "" : " This browser keeps nothing: save before you leave.";
  $("#progress").textContent = `${Object.keys(answers).length} of ${cards.length} labelled.${warning}`;
}

// Gives each card the answer that `answerOf` returns for its row. Null takes an answer back.
function label(some, answerOf) {
  for (const card of some) {
    const answer = answerOf(card.dataset.row);
    if (answer && (tagged || answer.length)) answers[card.dataset.row] = answer;
    else delete answers[card.dataset.row];
    draw(card);
  }
  try {
    localStorage.setItem(store, JSON.stringify(answers));
  } catch {
    kept = false;
  }
  drawProgress();
}

const group = (inside) => [...inside.closest("section").querySelectorAll("figure")];
const rest = (inside) => group(inside).filter((card) => !answers[card.dataset.row]);
const accept = (some) => label(some, (row) => answers[row] ?? suggestions[row]);

function go(card) {
  (current = card ?? current).focus();
  if ($("#large").open) enlarge();
}

const step = (by) => go(cards[cards.indexOf(current) + by]);

function stepRow(by) {
  const here = current.getBoundingClientRect(), k = cards.indexOf(current);
  const ahead = by > 0 ? cards.slice(k + 1, k + 60) : cards.slice(Math.max(k - 60, 0), k).reverse();
  const boxes = ahead.map((card) => [card, card.getBoundingClientRect()]).filter(([, box]) => box.top !== here.top);
  const row = boxes.filter(([, box]) => box.top === boxes[0][1].top);
  go(row.sort((a, b) => Math.abs(a[1].left - here.left) - Math.abs(b[1].left - here.left))[0]?.[0]);
}

function acceptGroup(inside) {
  accept(rest(inside));
  go(cards[cards.indexOf(group(inside).at(-1)) + 1]);
}

// Shows the original file if it is still in its place, and otherwise the page's small copy.
function enlarge() {
  const card = current, picture = $("#large img"), original = new Image();
  picture.src = card.querySelector("img").src;
  original.onload = () => card === current && (picture.src = original.src);
  if (card.dataset.link) original.src = card.dataset.link;
  $("#large p").textContent = `${card.querySelector("b").textContent}  ${card.querySelector("small").textContent}`;
  if (!$("#large").open) $("#large").showModal();
}

// Whole names come first, then names that start so, then any that hold the text, then branches' members.
function search() {
  const typed = $("#search input").value.trim(), text = fold(typed);
  const rank = ([label, name, path, ...others]) => {
    const own = [label, name, ...others];
    const tests = [(x) => x === text, (x) => x.startsWith(text), (x) => x.includes(text)];
    const found = tests.findIndex((test) => own.some(test));
    return found >= 0 ? found : path.includes(text) ? 3 : 4;
  };
  const ranked = folded.map((names, k) => [rank(names), choices[k]]).filter(([own]) => own < 4);
  matches = ranked.sort((a, b) => a[0] - b[0]).slice(0, 12).map(([, names]) => names);
  if (typed && ranked[0]?.[0] !== 0) matches.push([typed, typed, choices.length ? "not in the tree" : "new"]);
  $("#search ul").replaceChildren(...matches.map(([label, name, path], k) => {
    const item = document.createElement("li"), where = document.createElement("small");
    where.textContent = ` ${path}`;
    item.append(name === label ? label : `${name} (${label})`, where);
    item.onclick = (event) => choose(k, event.shiftKey);
    return item;
  }));
  highlight(0);
}

function highlight(k) {
  chosen = Math.max(Math.min(k, matches.length - 1), 0);
  [...$("#search ul").children].forEach((item, place) => item.setAttribute("aria-selected", place === chosen));
}

function openSearch() {
  $("#search input").value = "";
  search();
  $("#search").showModal();
}

function choose(k, wholeGroup) {
  if (!matches[k]) return;
  const [name] = matches[k], now = (row) => answers[row] ?? suggestions[row];
  const removing = now(current.dataset.row).includes(name);
  const others = (row) => now(row).filter((tag) => tag !== name);
  const answerOf = (row) => (!tagged ? [name] : removing ? others(row) : [...others(row), name]);
  label(new Set([current, ...(wholeGroup ? rest(current) : [])]), answerOf);
  $("#search").close();
  step(tagged ? 0 : 1);
}

// As in the tables that the commands write, an apostrophe goes before what a spreadsheet would run.
function cell(text) {
  const live = /^'*([\t\r]|\s*[=+\-@])/.test(text) && !/^[+-]\d+(\.\d+)?$/.test(text);
  return `"${live ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

function save() {
  const text = (answer) => (!answer ? "" : tagged ? JSON.stringify(answer) : answer[0]);
  const table = [rows[0], ...rows.slice(1).map((cells, row) => cells.with(1, text(answers[row])))];
  const lines = table.map((cells) => `${cells.map(cell).join(",")}\r\n`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  link.download = file;
  link.click();
}

const keys = {
  arrowright: () => step(1),
  arrowleft: () => step(-1),
  arrowdown: () => stepRow(1),
  arrowup: () => stepRow(-1),
  enter: () => (tagged || suggestions[current.dataset.row].length ? (accept([current]), step(1)) : openSearch()),
  a: () => acceptGroup(current),
  c: openSearch,
  "/": openSearch,
  delete: () => label([current], () => null),
  backspace: () => label([current], () => null),
  " ": () => ($("#large").open ? $("#large").close() : enlarge()),
  s: save,
};
const searchKeys = {
  arrowdown: () => highlight(chosen + 1),
  arrowup: () => highlight(chosen - 1),
  enter: (event) => choose(chosen, event.shiftKey),
};

document.addEventListener("keydown", (event) => {
  const action = ($("#search").open ? searchKeys : keys)[event.key.toLowerCase()];
  const pressesButton = event.target.matches("button") && ["Enter", " "].includes(event.key);
  if (!action || !current || pressesButton || event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action(event);
});
for (const card of cards) {
  card.onfocus = () => $("dialog[open]") || (current = card);
  card.onclick = (event) => (event.target.matches("img") ? enlarge() : openSearch());
  draw(card);
}
for (const button of document.querySelectorAll(".accept")) button.onclick = () => acceptGroup(button);
$("#search input").oninput = search;
$("#large").onclick = () => $("#large").close();
$("#large").onclose = () => current.focus();
$("#save").onclick = save;
drawProgress();
current?.focus();
