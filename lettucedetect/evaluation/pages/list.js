// The list of cards: its search and filters, and showing it a page at a time.
const PAGE = 100;
const searchable = text => text.toLowerCase().replace(/\s+/g, " ").trim();

// card(row) draws a row. rows() gives those that pass the filters, in order, and order() names that order.
// names(row) gives its id and the like, and texts(row) whatever else a search reads.
function startList({ card, rows, order, names, texts }) {
  const controls = [...$("filters").querySelectorAll("input, select")];
  const valueKey = control => control.type === "checkbox" ? "checked" : "value";
  const words = new Map(data.rows.map(row => [row, searchable([...names(row), ...texts(row)].join(" "))]));
  let matching = [];

  function show(number) {
    const cards = matching.slice($("rows").children.length, number).map(card);
    for (const node of cards) {
      node.tabIndex = -1;
      $("rows").append(node);
    }
    const shown = $("rows").children.length;
    $("more").hidden = shown === matching.length;
    $("shown").textContent = `Showing ${count(shown)} of ${count(matching.length)}, ${order()}.`;
    // The browser would restore the controls only after the list is drawn, so the page does that itself.
    history.replaceState({ values: controls.map(control => control[valueKey(control)]), shown }, "");
    return cards;
  }

  function filter(number) {
    const wanted = searchable($("search").value);
    const isNamed = row => names(row).some(name => searchable(name) === wanted);
    matching = rows().filter(row => words.get(row).includes(wanted));
    if (wanted) matching = [...matching.filter(isNamed), ...matching.filter(row => !isNamed(row))];
    $("rows").replaceChildren();
    show(number);
  }

  $("filters").addEventListener("input", () => filter(PAGE));
  $("more").addEventListener("click", () => show($("rows").children.length + PAGE)[0].focus());

  history.state?.values?.forEach((value, index) => {
    const control = controls[index];
    control[valueKey(control)] = value;
    if (control.selectedIndex === -1) control.selectedIndex = 0;  // The file was rewritten without that option.
  });
  filter(Math.max(PAGE, history.state?.shown ?? 0));
}
