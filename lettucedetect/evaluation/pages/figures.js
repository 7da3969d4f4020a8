// The figures at the top of a report.
const BINS = 20;
const isScored = row => !("error" in row) && !row.empty;
const spanned = interval => interval.map(percent).join(" to ");

function drawRate() {
  $("rate").textContent = data.scored ? percent(data.rate) : "none scored";
  if (data.scored) {
    $("counts").textContent = `${count(data.flagged)} of ${counted(data.scored, "answer")} flagged`;
    $("interval").textContent = `95% interval ${spanned(data.interval)}`;
  }
  if (data.errors || data.empty) {
    $("errors").textContent = `Rows not scored, and left out of the rate: ${count(data.errors + data.empty)}`;
  }
}

function drawHistogram() {
  const bins = Array.from({ length: BINS }, () => ({ flagged: 0, clean: 0 }));
  for (const row of data.rows.filter(row => isScored(row) && row.score != null)) {
    bins[Math.min(BINS - 1, Math.floor(row.score * BINS))][row.spans.length ? "flagged" : "clean"]++;
  }
  const tallest = Math.max(1, ...bins.map(bin => bin.flagged + bin.clean));
  bins.forEach((bin, index) => {
    const column = $("histogram").appendChild(element("div"));
    column.title = `${(index / BINS).toFixed(2)} to ${((index + 1) / BINS).toFixed(2)}: ${count(bin.flagged + bin.clean)}`;
    for (const kind of ["flagged", "clean"].filter(kind => bin[kind])) {
      column.appendChild(element("div", kind)).style.height = percent(bin[kind] / tallest);
    }
  });
}

function drawGroups() {
  for (const group of data.groups) {
    const figure = dotted(
      group.scored ? percent(group.rate) : "none scored",
      group.scored && `${count(group.flagged)} of ${count(group.scored)}`,
      group.errors + group.empty && `${count(group.errors + group.empty)} left out`,
    );
    const filled = element("div");
    filled.style.width = percent(group.rate ?? 0);
    const line = element("div", "group", element("b", "", group.name), element("span", "", figure), element("div", "bar", filled));
    if (group.scored) line.title = `95% interval ${spanned(group.interval)}`;
    $("groups").append(line);
  }
  $("by-group").hidden = !data.groups.length;
}

function drawAccuracy({ rows, precision, recall, curve }) {
  const figure = (measured, cause) => measured
    ? [element("b", "", percent(measured.value)), element("span", "soft", ` (${spanned(measured.interval)})`)]
    : [element("b", "", "not defined"), element("span", "soft", ` (${cause})`)];
  $("labelled").textContent = `Against ${counted(rows, "labelled answer")}`;
  $("precision").append(...figure(precision, "none is flagged"));
  $("recall").append(...figure(recall, "none is labelled wrong"));
  const point = (up, across) => `${100 * across} ${100 - 100 * up}`;
  $("line").setAttribute("d", curve.map((at, index) => (index ? "L" : "M") + point(...at)).join(""));
  if (precision && recall) $("chosen").setAttribute("d", `M${point(precision.value, recall.value)}h0`);
  $("plot").hidden = !recall;
  $("accuracy").hidden = false;
}

// Say how many scored rows precision and recall leave out.
function noteUnusedLabels() {
  const bad = data.rows.filter(row => row.bad_labels).length;
  const missing = data.rows.filter(row => isScored(row) && !row.bad_labels && !("labelled" in row)).length;
  const causes = [
    bad && `${counted(bad, "row")} with labels that can't be used (choose “Bad labels” to see why)`,
    missing && (bad || data.accuracy) && `${counted(missing, "row")} with no labels`,
  ].filter(Boolean);
  if (causes.length) $("notices").append(notice(`Left out of precision and recall: ${causes.join(", and ")}.`));
}
