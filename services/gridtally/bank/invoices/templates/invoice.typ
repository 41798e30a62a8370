// All values arrive as JSON strings, which Typst never reads as markup.
#let invoice = json(bytes(sys.inputs.text))
#let is-draft = invoice.number == ""
#let has-money = invoice.currency != ""
#let name = if is-draft { "Draft " + lower(invoice.title) } else { invoice.title + " " + invoice.number }
#let grey = luma(35%)
#let lines = invoice.sections.map(section => section.lines).flatten()

#set document(title: name, author: invoice.issuer.name)
#set text(font: "Libertinus Serif", size: 10.5pt, number-width: "tabular")
#set page(paper: "a4", margin: (x: 20mm, y: 22mm), footer: context text(8.5pt, grey)[
  #name #h(1fr) Page #counter(page).display("1 of 1", both: true)
])
// A very long word may break anywhere, rather than run into its neighbour.
#show regex("[\p{Latin}\p{Greek}\p{Cyrillic}\d_.]{26,}"): word => word.text.clusters().map(box).join()

#let party(label, party) = [
  #text(9pt, grey, label) \
  #strong(party.name)
  #if party.address != "" [\ #party.address]
  #if party.tax_id != "" [\ Tax ID: #party.tax_id]
]

#text(20pt, strong(name))
#if is-draft [\ The period is open, so these figures may still change. Do not pay this.]
#v(4mm)
#grid(columns: (1fr, 1fr), gutter: 10mm, party("From", invoice.issuer), party("To", invoice.addressee))
#v(4mm)
#grid(columns: (auto, 1fr), column-gutter: 6mm, row-gutter: 2.2mm, ..(
  ("Date", invoice.issued_on),
  ("Period", invoice.period),
  ("Customer", invoice.customer),
  ("Cost centre", invoice.cost_centre),
  ("Your reference", invoice.reference),
  ("Payment due", invoice.due_on),
).filter(pair => pair.last() != "").map(((label, value)) => (text(grey, label), value)).flatten())
#v(4mm)

#let figures = (("charged", "Charged"), ("refunded", "Refunded"), ("price", "Price"), ("amount", "Amount"))
#let figures = figures.filter(((key, _)) => lines.any(line => line.at(key) != ""))
#let width = figures.len() + 1
#let item(line) = {
  line.project + ", " + line.category
  if line.cost_centre not in ("", invoice.cost_centre) { text(9pt, grey)[\ Cost centre #line.cost_centre] }
  if line.description != "" { text(9pt)[\ #line.description] }
}
#table(
  columns: (1fr, ..figures.map(_ => auto)),
  align: (left, ..figures.map(_ => right)),
  stroke: (_, row) => (bottom: if row == 0 { 0.8pt } else { 0.3pt + luma(80%) }),
  inset: (x: 2mm, y: 1.8mm),
  table.header(strong[Project and category], ..figures.map(((key, label)) => strong(
    if key in ("price", "amount") and has-money { label + " (" + invoice.currency + ")" } else { label },
  ))),
  ..invoice.sections.map(section => (
    table.header(level: 2, table.cell(colspan: width, fill: luma(94%), strong(section.title))),
    ..section.lines.map(line => (item(line), ..figures.map(((key, _)) => line.at(key)))),
    ..if invoice.sections.len() > 1 and figures.any(((key, _)) => key == "amount") {
      (table.cell(colspan: width - 1, align: right, text(grey)[Subtotal]), section.amount)
    },
  )).flatten(),
)

#if has-money {
  block(breakable: false, width: 100%, align(right, table(
    columns: 2, align: right, stroke: none, inset: (x: 2mm, y: 1.3mm),
    [Net], invoice.net,
    ..invoice.taxes.map(tax => ([#tax.name #tax.percent% of #tax.base], tax.amount)).flatten(),
    table.hline(stroke: 0.8pt),
    strong[Total (#invoice.currency)], strong(invoice.total),
  )))
}
#if invoice.unpriced != () [No price applies to #invoice.unpriced.join(", ", last: " and "). #parbreak()]
#invoice.terms
