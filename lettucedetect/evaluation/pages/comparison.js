// Two runs: the change between them, and each pair of answers side by side.
const FIGURES = [
  ["AUROC", "example", "auroc"],
  ["F1", "example", "f1"],
  ["Precision", "example", "precision"],
  ["Recall", "example", "recall"],
  ["False-alarm rate", "example", "false_alarm_rate"],
  ["Span F1", "span", "f1"],
];
const signed = (number, digits) => (number < 0 ? "" : "+") + number.toFixed(digits);
const moveOf = row => ["better", "same verdict", "worse"][row.move + 1];
const nameOf = row => data.paired_by === "id" ? row.name : `row ${row.name}`;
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
    element("div", "line",
      element("b", "", nameOf(row)),
      "labelled" in row && element("span", "soft", row.labelled ? "labelled wrong" : "labelled right"),
      element("span", "status", moveOf(row)),
    ),
    isShared && question(row.new.question),
    element("div", "sides", side("Old", row.old, !isShared), side("New", row.new, !isShared)),
  );
}

function drawRates() {
  const [change, low, high] = [data.change, ...data.interval].map(share => signed(100 * share, 1));
  const isByScores = data.interval[0] <= 0 && 0 <= data.interval[1] && data.verdict !== "no clear change";
  const reason = isByScores ? ` by its scores, whose mean went from ${data.old_score.toFixed(2)} to ${data.new_score.toFixed(2)}` : "";
  $("measure").textContent = "Hallucination rate, old and new";
  $("rate").textContent = `${percent(data.old_rate)} → ${percent(data.new_rate)}`;
  $("change").textContent = `${change} points (95% interval ${low} to ${high}): ${data.verdict}${reason}`;
}

function drawAccuracy(accuracy) {
  const shown = value => value === null ? "not defined" : value.toFixed(3);
  for (const [title, level, name] of FIGURES) {
    const figure = accuracy[level][name];
    if (level === "span" && figure.old === null && figure.new === null) continue;
    const [low, high] = (figure.interval ?? []).map(edge => signed(edge, 3));
    const change = figure.change === null ? "" : `${signed(figure.change, 3)} (${low} to ${high})`;
    const cells = [shown(figure.old), shown(figure.new), change].map(text => element("td", "", text));
    $("figures").append(element("tr", "", element("th", "", title), ...cells));
  }
  $("measure").textContent = "The new detector against the old";
  $("rate").textContent = data.verdict[0].toUpperCase() + data.verdict.slice(1);
  $("change").textContent = `On ${counted(accuracy.rows, "labelled answer")}, ${count(accuracy.hallucinated)} of them wrong`;
  $("compared").hidden = false;
}

function drawCounts() {
  const leftOut = ["unpaired", "failed", "empty"]
    .filter(kind => data[kind].old + data[kind].new)
    .map(kind => `Left out as ${kind}: ${count(data[kind].old)} old, ${count(data[kind].new)} new.`);
  if (data.accuracy?.unlabelled) leftOut.push(`Left out as unlabelled: ${count(data.accuracy.unlabelled)}.`);
  if (data.accuracy?.errors) leftOut.push(`Left out for labels that can't be used: ${count(data.accuracy.errors)}.`);
  $("counts").textContent = `${counted(data.paired, "answer")} paired by ${data.paired_by}; ${count(data.worse.length)} got worse and ${count(data.better.length)} better`;
  $("errors").textContent = leftOut.join(" ");
}

const [oldRun, newRun] = [data.old_run, data].map(describeRun);
document.title = $("name").textContent = `Two runs compared: ${data.old} and ${data.new}`;
$("model").textContent = oldRun === newRun ? newRun : `Old · ${oldRun}\nNew · ${newRun}`;
$("notices").append(...data.warnings.map(warning => notice(`Warning: ${warning}`)));
$("legend").hidden = !data.rows.some(row => row.new.gold?.length);
if (data.accuracy) drawAccuracy(data.accuracy);
else drawRates();
drawCounts();
startList({
  card,
  rows: () => data.rows.filter(row => ["", moveOf(row)].includes($("show").value)),
  order: () => "the changed ones first",
  names: row => [nameOf(row)],
  texts: row => [row.old.question, row.new.question, row.old.answer, row.new.answer],
});
