package main

import (
	"errors"
	"fmt"
	"html"
	"io"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon/internal/base/atomicfile"
)

// saveChart draws a bar for each ratio that the geometric mean is of. A plotting
// library's fonts would count in Tenon's peak memory, since its process is this program too.
func (r *report) saveChart(path string) error {
	const left, top, longestBar, rowHeight, noteWidth = 120, 36, 400, 22, 150
	greatest := 1.0
	rows := slices.DeleteFunc(slices.Clone(r.rows), func(row *row) bool {
		fastest, ratio := row.ratio()
		if fastest == "" || row.apart || row.sweep != "" {
			return true
		}
		greatest = max(greatest, ratio)
		return false
	})
	if len(rows) == 0 {
		return errors.New("no workload of the table has a ratio to chart")
	}
	var svg strings.Builder
	unit, bottom := longestBar/greatest, top+len(rows)*rowHeight
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" `+
		`font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
<text x="%d" y="20" font-weight="bold">The fastest peer's time over Tenon's, with %s and %d threads</text>
`, left+longestBar+noteWidth, bottom+28, left, html.EscapeString(r.versions[tenonName]), r.threads)
	for i, row := range rows {
		fastest, ratio := row.ratio()
		y := top + i*rowHeight
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y+13, html.EscapeString(row.name))
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.0f" height="16" fill="#4c8bc8"/>`, left, y, ratio*unit)
		labelAt := left + max(ratio, 1)*unit + 6
		fmt.Fprintf(&svg, `<text x="%.0f" y="%d">%.2f× %s</text>`+"\n",
			labelAt, y+13, ratio, html.EscapeString(fastest))
	}
	parity := left + unit
	fmt.Fprintf(&svg, `<path d="M%.0f %dV%d" stroke="black" stroke-dasharray="3"/>`, parity, top-4, bottom+2)
	fmt.Fprintf(&svg, `<text x="%.0f" y="%d" text-anchor="middle">1×</text>`, parity, bottom+18)
	svg.WriteString("\n</svg>\n")
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := io.WriteString(w, svg.String())
		return err
	})
}
