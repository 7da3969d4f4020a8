// Two runs: the change between them, and each pair of answers side by side.
const points = share => (share < 0 ? "" : "+") + (100 * share).toFixed(1);
const moveOf = row => ["better", "same verdict", "worse"][row.move + 1];
const nameOf = row => data.paired_by === "row" ? `row ${row.name}` : String(row.name);
const question = text => text && element("div", "question soft", text);

function side(title, result, showsQuestion) {
  const verdict = result.spans.length ? "flagged" : "not flagged";
  const notes = dotted(title, verdict, result.score?.toFixed(2), result.partial && "only the flagged text is known");
  return element("div", "side", element("h2", "", notes), showsQuestion && question(result.question), answerText(result));
}

// A question stands above both answers only if both runs are known to have been asked it.
function card(row) {
  const isShared = row.old.question === row.new.question;
  return element("article", row.move > 0 ? "card flagged" : "card",
    element("div", "line", element("b", "", nameOf(row)), element("span", "status", moveOf(row))),
    isShared && question(row.new.question),
    element("div", "sides", side("Old", row.old, !isShared), side("New", row.new, !isShared)),
  );
}

function drawChange() {
  const [low, high] = data.interval;
  const verdict = low > 0 ? "worse" : high < 0 ? "better" : "no clear change";
  $("rate").textContent = `${percent(data.old_rate)} → ${percent(data.new_rate)}`;
  $("change").textContent = `${points(data.change)} points (95% interval ${points(low)} to ${points(high)}): ${verdict}`;
  $("counts").textContent = `${counted(data.paired, "answer")} paired by ${data.paired_by}; ${count(data.worse.length)} got worse and ${count(data.better.length)} better`;
  $("errors").textContent = ["unpaired", "failed", "empty"]
    .filter(kind => data[kind].old + data[kind].new)
    .map(kind => `Left out as ${kind}: ${count(data[kind].old)} old, ${count(data[kind].new)} new.`)
    .join(" ");
}

document.title = $("name").textContent = `Two runs compared: ${data.old} and ${data.new}`;
$("model").textContent = describeRun(data);
$("notices").append(...(data.warnings ?? []).map(warning => notice(`Warning: ${warning}`)));
drawChange();
startList({
  card,
  rows: () => data.rows.filter(row => ["", moveOf(row)].includes($("show").value)),
  order: () => "the changed ones first",
  names: row => [nameOf(row)],
  texts: row => [row.old.question, row.new.question, row.old.answer, row.new.answer],
});
