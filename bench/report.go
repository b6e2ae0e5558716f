package main

import (
	"fmt"
	"maps"
	"math"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/tenon-ml/tenon/bench/internal/wire"
)

// A report is what a run measured.
type report struct {
	settings
	versions    map[string]string
	unavailable map[string]error // the peers that could not be set up
	probe       string           // the instruction set of the limits
	memoryRate  float64
	rows        []*row
	startup     *startup
	coldRows    coldRows
	failures    []error
}

// A row is one workload's measurements. Each slice has a value for every round.
type row struct {
	workload
	seconds     map[string][]float64
	failed      map[string]bool
	peaks       map[string]float64 // the most bytes that each process has had, by the last round
	flopRates   []float64
	readSeconds []float64 // to read as many bytes as the workload touches

	fileBytes    int // of its GGUF file
	perplexities []string
	cosine       float64 // the worst with a peer, at a lower precision
}

func (r *report) fail(row *row, contender string, err error) {
	row.failed[contender] = true
	delete(row.seconds, contender)
	r.failures = append(r.failures, fmt.Errorf("%s on %s: %w", row.name, contender, err))
}

// overTenon returns the median over the rounds of seconds divided by Tenon's.
func (r *row) overTenon(seconds []float64) float64 {
	ratios := slices.Clone(seconds)
	for i, ours := range r.seconds[tenonName] {
		ratios[i] /= ours
	}
	return wire.Median(ratios)
}

// ratio returns the peer that does best against Tenon, and its time over Tenon's.
func (r *row) ratio() (fastest string, ratio float64) {
	for name, seconds := range r.seconds {
		if name == tenonName || r.seconds[tenonName] == nil {
			continue
		}
		if theirs := r.overTenon(seconds); fastest == "" || theirs < ratio {
			fastest, ratio = name, theirs
		}
	}
	return fastest, ratio
}

// share returns the limit that binds the workload, and the time it allows over Tenon's.
func (r *row) share() (limit string, share float64) {
	if r.seconds[tenonName] == nil || r.flopRates == nil {
		return "", 0
	}
	var fmaSeconds []float64
	for _, rate := range r.flopRates {
		fmaSeconds = append(fmaSeconds, r.flops/rate)
	}
	fma, read := r.overTenon(fmaSeconds), r.overTenon(r.readSeconds)
	if fma >= read {
		return "FMA", fma
	}
	return "read", read
}

func (r *report) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s, %d threads, back end %s, %s\n",
		processorName(), r.threads, r.versions[tenonName], runtime.Version())
	if len(r.rows) > 0 {
		r.writeLimits(&text)
		if r.rows[0].sweep == "" {
			r.writeTable(&text)
		}
		for _, name := range slices.Sorted(maps.Keys(sweeps())) {
			r.writeSweep(&text, name)
		}
		r.writePeaks(&text)
		r.writePeers(&text)
	}
	if r.startup != nil {
		fmt.Fprintf(&text, "\n%v", r.startup)
	}
	if r.coldRows != nil {
		fmt.Fprintf(&text, "\n%v", r.coldRows)
	}
	return text.String()
}

func (r *report) writeLimits(text *strings.Builder) {
	var rates []float64
	for _, row := range r.rows {
		rates = append(rates, row.flopRates...)
	}
	if rates != nil {
		fmt.Fprintf(text, "Limits with %s: FMA %.0f GFLOP/s, read from main memory %.0f GB/s\n",
			r.probe, wire.Median(rates)/1e9, r.memoryRate/1e9)
	}
}

func (r *report) writeTable(text *strings.Builder) {
	names := []string{tenonName}
	for _, p := range r.peers {
		names = append(names, p.name)
	}
	fmt.Fprintf(text, "\nMicroseconds a call, the median of %d rounds\n", r.rounds)
	table := tabwriter.NewWriter(text, 0, 0, 2, ' ', tabwriter.AlignRight)
	line := func(cells ...string) { fmt.Fprintln(table, strings.Join(cells, "\t")+"\t") }
	line(slices.Concat([]string{"workload"}, names, []string{"fastest peer", "ratio", "of limit"})...)
	var logs []float64
	for _, row := range r.rows {
		if row.apart || row.sweep != "" {
			continue
		}
		line(r.cells(row, names)...)
		if fastest, ratio := row.ratio(); fastest != "" {
			logs = append(logs, math.Log(ratio))
		}
	}
	if len(logs) > 1 {
		var sum float64
		for _, log := range logs {
			sum += log
		}
		mean := fmt.Sprintf("%.2fx", math.Exp(sum/float64(len(logs))))
		line(slices.Concat([]string{"geometric mean"}, make([]string, len(names)+1), []string{mean, ""})...)
	}
	for _, row := range r.rows {
		if row.apart {
			line(r.cells(row, names)...)
		}
	}
	_ = table.Flush() // a strings.Builder cannot fail
	text.WriteString(`
ratio: the fastest peer's time over Tenon's. -: the library has no program for the workload.
limit: the time of its arithmetic at the FMA peak, or if longer of reading as many bytes as it touches.
`)
}

func (r *report) cells(row *row, names []string) []string {
	cells := []string{row.name}
	for _, name := range names {
		cell := "-"
		switch {
		case r.unavailable[name] != nil:
			cell = "unavailable"
		case row.failed[name]:
			cell = "FAILED"
		case row.seconds[name] != nil:
			cell = microseconds(wire.Median(row.seconds[name]))
		}
		cells = append(cells, cell)
	}
	fastest, ratio, share := "-", "-", "-"
	if name, value := row.ratio(); name != "" {
		fastest, ratio = name, fmt.Sprintf("%.2fx", value)
	}
	if limit, value := row.share(); limit != "" {
		share = fmt.Sprintf("%.0f%% %4s", 100*value, limit)
	}
	return append(cells, fastest, ratio, share)
}

// writePeaks gives a process's peak so far, so a workload's own is seen by running it alone.
func (r *report) writePeaks(text *strings.Builder) {
	for _, row := range r.rows {
		var peaks []string
		for _, name := range slices.Sorted(maps.Keys(row.peaks)) {
			if bytes := row.peaks[name]; bytes > 0 {
				peaks = append(peaks, fmt.Sprintf("%s %.0f MB", name, bytes/1e6))
			}
		}
		if row.perplexities != nil {
			fmt.Fprintf(text, "%s: %s\n", row.name, strings.Join(row.perplexities, ", "))
		} else if row.fileBytes > 0 && peaks != nil {
			fmt.Fprintf(text, "Peak memory up to the end of %s, whose file has %.0f MB: %s\n",
				row.name, float64(row.fileBytes)/1e6, strings.Join(peaks, ", "))
		}
		if row.note != "" {
			fmt.Fprintf(text, "%s: %s\n", row.name, row.note)
		}
		if row.cosine != 0 {
			fmt.Fprintf(text, "%s: the least cosine of a result's vector to a peer's is %.5f\n", row.name, row.cosine)
		}
		if (row.trains || row.sizes.varies()) && peaks != nil {
			fmt.Fprintf(text, "Peak memory up to the end of %s: %s\n", row.name, strings.Join(peaks, ", "))
		}
	}
}

func (r *report) writePeers(text *strings.Builder) {
	for _, p := range r.peers {
		if err := r.unavailable[p.name]; err != nil {
			fmt.Fprintf(text, "%s is unavailable: %v\n", p.name, err)
		} else {
			fmt.Fprintf(text, "%s %s\n", p.name, r.versions[p.name])
		}
	}
}

// microseconds formats seconds with at least three digits, and commas.
func microseconds(seconds float64) string {
	value := seconds * 1e6
	if value < 99.95 {
		return fmt.Sprintf("%#.3g", value)
	}
	digits := strconv.FormatFloat(value, 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func processorName() string {
	if name := procField("/proc/cpuinfo", "model name"); name != "" {
		return name
	}
	return runtime.GOOS + "/" + runtime.GOARCH
}

// procField returns the value of a line "name: value" in one of Linux's files, or "".
func procField(file, name string) string {
	text, _ := os.ReadFile(file)
	if match := regexp.MustCompile(`(?m)^` + name + `\s*:\s*(.*)$`).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return ""
}
