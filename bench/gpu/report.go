package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/tenon-ml/tenon/bench/internal/wire"
)

const failed, unknown = "FAILED", "-"

// A report collects what the parts find. It is safe for many goroutines.
type report struct {
	mu       sync.Mutex
	text     strings.Builder
	versions map[string]string
	reasons  []string            // for failures, in the order in which they came
	failures map[string][]string // what failed, for each reason
	logs     io.Writer
	logPath  string
}

func newReport(logs io.Writer, logPath string) *report {
	return &report{versions: map[string]string{}, failures: map[string][]string{}, logs: logs, logPath: logPath}
}

func (r *report) printf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintf(&r.text, format, args...)
}

func (r *report) fact(name, value string) { r.printf("  %-23s %s\n", name, value) }

func (r *report) version(library, version string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if version != "" {
		r.versions[library] = version
	}
}

// log keeps what a process printed.
func (r *report) log(label, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if text != "" {
		fmt.Fprintf(r.logs, "=== %s\n%s\n", label, text)
	}
}

func (r *report) fail(what string, err error) {
	r.log(what+" failed", err.Error())
	r.mu.Lock()
	defer r.mu.Unlock()
	reason := shortened(err.Error())
	if r.failures[reason] == nil {
		r.reasons = append(r.reasons, reason)
	}
	r.failures[reason] = append(r.failures[reason], what)
}

// shortened keeps a failure to a few lines of the report. The log has it whole.
func shortened(text string) (short string) {
	const mostLines, mostColumns = 5, 300
	lines := strings.Split(strings.TrimSpace(text), "\n")
	for _, line := range lines[:min(len(lines), mostLines)] {
		short += fmt.Sprintf("    %.*s\n", mostColumns, strings.TrimSpace(line))
	}
	if len(lines) > mostLines {
		short += fmt.Sprintf("    and %d more lines\n", len(lines)-mostLines)
	}
	return short
}

// columns aligns rows of cells.
func (r *report) columns(rows [][]string) {
	var text strings.Builder
	aligned := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintf(aligned, "  %s\n", strings.Join(row, "\t"))
	}
	_ = aligned.Flush() // a Builder cannot fail
	r.printf("%s", &text)
}

func (r *report) grid(cells []string) {
	const cellsPerRow = 4
	r.columns(slices.Collect(slices.Chunk(cells, cellsPerRow)))
}

func (r *report) table(calls []string, contenders []*contender) {
	rows := [][]string{{"call", "library", "precision", "error", "ms", "÷Tenon", "ready s", "GPU MiB", "host MiB", ""}}
	known := func(n int) string {
		if n == 0 {
			return unknown
		}
		return strconv.Itoa(n)
	}
	for _, call := range calls {
		tenons := map[precision]float64{}
		for _, c := range contenders {
			difference, milliseconds, ratio, ready, verdict := unknown, unknown, unknown, unknown, "ok"
			if worst, ok := c.errors[call]; ok {
				difference = fmt.Sprintf("%.1e", worst)
			}
			if c.seconds[call] != nil {
				seconds := wire.Median(c.seconds[call])
				milliseconds = fmt.Sprintf("%.2f", seconds*1e3)
				if c.library == tenonName && c.err == nil {
					tenons[c.precision] = seconds
				} else if tenons[c.precision] > 0 && c.err == nil {
					ratio = fmt.Sprintf("%.2f", seconds/tenons[c.precision])
				}
			}
			if c.ready > 0 {
				ready = fmt.Sprintf("%.1f", c.ready.Seconds())
			}
			if c.err != nil {
				verdict = failed
			}
			rows = append(rows, []string{
				call, c.library, c.name, difference, milliseconds, ratio, ready, known(c.cardMiB), known(c.hostMiB), verdict,
			})
		}
	}
	r.columns(rows)
}

const legend = `
f32 is without TF32. In bf16, Tenon's Precision rounds the operands of products, and PyTorch (eager, autocast) and
JAX (jit) round their results too. The error is the worst result's, against Tenon's CPU in the Euclidean norm, and may
be %g for f32 and %g for bf16. ms is the median call, with the wait for the device; ÷Tenon is over 1 where Tenon
is faster. ready is from a process's start through compiling and two calls, while the others do the same.
`

// finish prints the report, and returns an error if anything failed.
func (r *report) finish(out io.Writer, took time.Duration) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	out = io.MultiWriter(out, r.logs)
	// The failures come first, so that however many they are, the last screens have the whole picture.
	count := 0
	for _, reason := range r.reasons {
		count += len(r.failures[reason])
		fmt.Fprintf(out, "%s %s\n%s\n", failed, strings.Join(r.failures[reason], ", "), reason)
	}
	fmt.Fprint(out, r.text.String())
	if len(r.versions) > 0 {
		fmt.Fprintf(out, legend, f32.tolerance, bf16.tolerance)
	}
	for _, library := range slices.Sorted(maps.Keys(r.versions)) {
		fmt.Fprintf(out, "  %-23s %s\n", library, r.versions[library])
	}
	fmt.Fprintf(out, "\n%d failures in %.0f s. The processes' output is in %s.\n", count, took.Seconds(), r.logPath)
	if count > 0 {
		return fmt.Errorf("%d failures, which head the report", count)
	}
	return nil
}
