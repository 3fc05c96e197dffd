package display

import (
	"fmt"
	"strings"
)

// Table is rows of aligned cells. On a terminal its last column is cut to fit.
type Table struct {
	rows [][]Text
}

// NewTable returns a table with these headings, if any.
func NewTable(headings ...string) *Table {
	t := new(Table)
	if len(headings) > 0 {
		row := make([]Text, len(headings))
		for i, heading := range headings {
			row[i] = Bold.Of(heading)
		}
		t.rows = append(t.rows, row)
	}
	return t
}

// Add appends a row. A cell is a [Text], or anything that fmt prints.
func (t *Table) Add(cells ...any) {
	row := make([]Text, len(cells))
	for i, cell := range cells {
		text, ok := cell.(Text)
		if !ok {
			text.Text = fmt.Sprint(cell)
		}
		row[i] = text.Style.Of(Safe(text.Text))
	}
	t.rows = append(t.rows, row)
}

// Table writes a table.
func (p *Printer) Table(t *Table) {
	const gap, narrowest = 2, 24
	var widths []int
	for _, row := range t.rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], columns(cell.Text))
		}
	}
	var b strings.Builder
	for _, row := range t.rows {
		line, used := "", 0
		for i, cell := range row {
			if i == len(widths)-1 && p.width > 0 {
				cell.Text = clip(cell.Text, max(p.width-used, narrowest))
			}
			line += p.paint(cell.Style, cell.Text)
			if i < len(row)-1 {
				line += strings.Repeat(" ", widths[i]-columns(cell.Text)+gap)
			}
			used += widths[i] + gap
		}
		b.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	p.Raw(b.String())
}
