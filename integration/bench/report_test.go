//go:build bench

package bench_test

import (
	"flag"
	"fmt"
	"html"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
)

var chartFolder = flag.String("charts", "", "`folder` to write SVG charts to, relative to the repository's")

// sample is one figure, measured several times.
type sample []float64

// quantile returns the nearest rank; q is from 0 to 1.
func (s sample) quantile(q float64) float64 {
	return slices.Sorted(slices.Values(s))[max(0, int(math.Ceil(q*float64(len(s))))-1)]
}

func (s sample) median() float64 { return s.quantile(0.5) }

// over divides round by round, so that a slow moment of the machine cancels out.
func (s sample) over(base sample) sample {
	ratios := make(sample, len(s))
	for i := range s {
		ratios[i] = s[i] / base[i]
	}
	return ratios
}

// String returns the median, then the lowest and the highest.
func (s sample) String() string {
	return fmt.Sprintf("%s (%s–%s)", figure(s.median()), figure(slices.Min(s)), figure(slices.Max(s)))
}

// figure keeps two decimals below 10, one below 100, and none above.
func figure(v float64) string {
	decimals := 0
	for _, limit := range []float64{100, 10} {
		if math.Abs(v) < limit {
			decimals++
		}
	}
	return strconv.FormatFloat(v, 'f', decimals, 64)
}

// printTable prints Markdown; the first row is the heading. It does not use the
// benchmark's log, which go test cuts short.
func printTable(title string, rows ...[]string) {
	fmt.Printf("\n%s\n\n", title)
	for i, row := range rows {
		fmt.Printf("| %s |\n", strings.Join(row, " | "))
		if i == 0 {
			fmt.Printf("%s|\n", strings.Repeat("|---", len(row)))
		}
	}
	fmt.Println()
}

// bar is a median, with a line from the lowest value to the highest.
type bar struct {
	label  string
	values sample
	// ours is drawn in colour.
	ours bool
}

// writeChart saves a bar chart as NAME.svg, if -charts names a folder.
func writeChart(tb testing.TB, name, title string, bars ...bar) {
	tb.Helper()
	if *chartFolder == "" {
		return
	}
	const width, left, span, top, pitch = 680, 250, 370, 40, 26
	highest := 0.0
	for _, b := range bars {
		highest = max(highest, slices.Max(b.values))
	}
	x := func(v float64) float64 { return left + span*v/highest }
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" role="img">
<title>%[3]s</title>
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="10" y="22" font-weight="bold">%[3]s</text>
`, width, top+pitch*len(bars)+6, html.EscapeString(title))
	for i, b := range bars {
		y, colour := top+pitch*i, "#b4bac2"
		if b.ours {
			colour = "#3b82d6"
		}
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y+14, html.EscapeString(b.label))
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.1f" height="18" fill="%s"/>`, left, y, x(b.values.median())-left, colour)
		fmt.Fprintf(&svg, `<path d="M%.1f %dH%.1f" stroke="#222"/>`, x(slices.Min(b.values)), y+9, x(slices.Max(b.values)))
		fmt.Fprintf(&svg, `<text x="%.1f" y="%d">%s</text>`+"\n", x(slices.Max(b.values))+6, y+14, figure(b.values.median()))
	}
	svg.WriteString("</svg>\n")
	folder := *chartFolder
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(harness.Root(tb), folder)
	}
	if err := os.WriteFile(filepath.Join(folder, name+".svg"), []byte(svg.String()), 0o644); err != nil {
		tb.Fatal(err)
	}
}
