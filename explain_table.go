package tenon

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// String lays the kernels out as a table. After [Explanation.Measure] it ends with a total for each kind.
func (e Explanation) String() string {
	var total time.Duration
	for _, k := range e.Kernels {
		total += k.Time
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%d kernels on %s, with an arena of %s", len(e.Kernels), e.Backend, memory.Format(e.ArenaBytes))
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	if total > 0 {
		fmt.Fprintf(&text, ", in %s µs", microseconds(total))
		fmt.Fprintf(table, "\n#\tkind\tsizes\t%soperations\tfrom\tmethod", figureHeadings)
	}
	writeRows(table, e.Kernels, "", total)
	if total > 0 {
		fmt.Fprintf(table, "\n\nkind\tkernels\t%s", figureHeadings)
		for _, sum := range sumsByKind(e.Kernels) {
			fmt.Fprintf(table, "\n%s\t%d\t%s", sum.Kind, sum.count, sum.figures(total))
		}
	}
	if len(e.Guards) > 0 {
		fmt.Fprint(table, "\n\nguard\tfrom")
	}
	for _, guard := range e.Guards {
		fmt.Fprintf(table, "\n%s\t%s", strconv.Quote(guard.Condition), guard.Line)
	}
	_ = table.Flush() // a strings.Builder cannot fail
	lines := strings.Split(text.String(), "\n")
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return strings.Join(lines, "\n")
}

// writeRows numbers the kernels after a prefix, so that those inside the third are 3.1, 3.2 and so on.
func writeRows(table io.Writer, kernels []Kernel, prefix string, total time.Duration) {
	for i, k := range kernels {
		number, kind, figures, method := prefix+strconv.Itoa(i+1), k.Kind, k.figures(total), k.Method
		if k.Body != "" {
			kind = k.Body + ": " + kind
			figures = strings.Repeat("\t", strings.Count(figures, "\t"))
		}
		if k.Portable {
			method = "portable"
		}
		ops := strings.Join(k.Ops, " ")
		fmt.Fprintf(table, "\n%s\t%s\t%v\t%s%s\t%s\t%s", number, kind, k.Sizes, figures, ops, k.origin(), method)
		writeRows(table, k.Inner, number+".", total)
	}
}

const figureHeadings = "        µs\tof time\tGFLOP/s\t   GB/s\tof limit\t"

func (k Kernel) figures(total time.Duration) string {
	if total == 0 {
		return ""
	}
	shown := func(format string, value float64) string {
		if value == 0 || k.Time == 0 {
			return "-"
		}
		return fmt.Sprintf(format, value)
	}
	nanoseconds := float64(k.Time)
	return fmt.Sprintf("%10s\t%6.1f%%\t%7s\t%7s\t%8s\t", microseconds(k.Time), 100*nanoseconds/float64(total),
		shown("%.1f", k.FLOPs/nanoseconds), shown("%.1f", k.Bytes/nanoseconds), shown("%.0f%%", 100*k.Share))
}

func microseconds(d time.Duration) string { return strconv.FormatFloat(d.Seconds()*1e6, 'f', 1, 64) }

// origin quotes the labels that need it, since one from a file may hold a terminal's commands.
func (k Kernel) origin() string {
	var names []string
	for _, label := range k.Labels {
		if quoted := strconv.Quote(label); quoted != `"`+label+`"` || strings.Contains(label, " ") {
			label = quoted
		}
		names = append(names, label)
	}
	return strings.Join(append(names, k.Lines...), " ")
}

type kernelSum struct {
	Kernel
	count int
}

// sumsByKind returns the slowest first.
func sumsByKind(kernels []Kernel) []kernelSum {
	sums := map[string]kernelSum{}
	for _, k := range kernels {
		sum := sums[k.Kind]
		sum.Kind = k.Kind
		sum.count++
		sum.Time += k.Time
		sum.FLOPs += k.FLOPs
		sum.Bytes += k.Bytes
		if k.Time > 0 {
			sum.Share += (k.Share - sum.Share) * float64(k.Time) / float64(sum.Time)
		}
		sums[k.Kind] = sum
	}
	return slices.SortedFunc(maps.Values(sums), func(a, b kernelSum) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Kind, b.Kind))
	})
}
