package main

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

//go:embed page.html
var pageTemplate string

// page is what page.html shows.
type page struct {
	Title, Backend, Arena string
	Inputs                []string
	Total                 time.Duration
	Kinds                 []*pageKind
	Kernels               []pageKernel
	Ticks                 []time.Duration
	Lanes                 int
}

// pageKind is a row of the timeline.
type pageKind struct {
	Name    string
	Hue     int
	Time    time.Duration
	Kernels []*pageKernel
}

type pageKernel struct {
	tenon.Kernel
	Index int
	Of    *pageKind
	Start time.Duration
	graphRow
}

// hues tell kinds apart, the slowest first.
var hues = []int{212, 28, 145, 285, 350, 185, 55, 100, 245, 320}

// writePage writes a page that needs no other file, and has no script.
func writePage(w io.Writer, title string, inputs []string, e tenon.Explanation) error {
	p := page{
		Title: title, Backend: e.Backend, Arena: memory.Format(e.ArenaBytes),
		Inputs: inputs, Kernels: make([]pageKernel, len(e.Kernels)),
	}
	rows, lanes := layOutGraph(e.Kernels)
	for i, k := range e.Kernels {
		kind := slices.IndexFunc(p.Kinds, func(kind *pageKind) bool { return kind.Name == k.Kind })
		if kind < 0 {
			kind, p.Kinds = len(p.Kinds), append(p.Kinds, &pageKind{Name: k.Kind})
		}
		of := p.Kinds[kind]
		p.Kernels[i] = pageKernel{k, i, of, p.Total, rows[i]}
		of.Time, of.Kernels, p.Total = of.Time+k.Time, append(of.Kernels, &p.Kernels[i]), p.Total+k.Time
	}
	slices.SortStableFunc(p.Kinds, func(a, b *pageKind) int { return cmp.Compare(b.Time, a.Time) })
	for i, kind := range p.Kinds {
		kind.Hue = hues[i%len(hues)]
	}
	p.Lanes, p.Ticks = lanes, ticksTo(p.Total)
	longest := time.Duration(1)
	for _, k := range e.Kernels {
		longest = max(longest, k.Time)
	}
	t, err := template.New("").Funcs(template.FuncMap{
		"text":      printable,
		"join":      func(texts []string) string { return printable(strings.Join(texts, " ")) },
		"number":    func(index int) int { return index + 1 },
		"micro":     func(d time.Duration) string { return fmt.Sprintf("%.1f", d.Seconds()*1e6) },
		"ofTotal":   func(d time.Duration) float64 { return 100 * float64(d) / float64(max(p.Total, 1)) },
		"ofLongest": func(d time.Duration) float64 { return 100 * float64(d) / float64(longest) },
		"percent":   func(share float64) float64 { return 100 * share },
		"rate": func(amount float64, d time.Duration) string {
			return fmt.Sprintf("%.1f", amount/float64(max(d, 1)))
		},
	}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	return t.Execute(w, p)
}

// ticksTo returns up to eight round times before total.
func ticksTo(total time.Duration) (ticks []time.Duration) {
	step := time.Duration(1)
	for i := 0; total > 8*step; i++ {
		step = step * []time.Duration{4, 5, 4}[i%3] / 2
	}
	for at := time.Duration(0); at < total-step/2; at += step {
		ticks = append(ticks, at)
	}
	return ticks
}
