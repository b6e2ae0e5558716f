package fft

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lru"
	"github.com/tenon-ml/tenon/internal/cpu/fft"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// splitTables has a long transform's tables, each as the panels of the pass that uses it.
type splitTables struct{ before, twiddles, filter, after []byte }

// These tables are as large as the data, so plans share them rather than keep their own.
var keptTables = lru.New[*splitTables](256 << 20)

// tables panics with the error if the frame's context ends or memory runs out.
func (s *splitFourier) tables(f *run.Frame) *splitTables {
	key := ir.AppendInts(s.key, []int{s.lanes})
	if tables, ok := keptTables.Get(key); ok {
		return tables
	}
	recipe, down, across := fft.NewRecipe(s.Fourier, f.Poll), &s.passes[0], &s.passes[1]
	fromList := func(pass *columnPass, values []complex128) []byte {
		return s.asPanels(pass, len(values), func(i int) complex128 { return values[i] }, f.Poll)
	}
	twiddle := func(i int) complex128 { return fft.Root(i/across.length*(i%across.length), s.padded, s.Inverse) }
	t := &splitTables{
		before:   fromList(down, recipe.Before),
		twiddles: s.asPanels(down, s.padded, twiddle, f.Poll),
		filter:   fromList(across, recipe.Filter),
		after:    fromList(across, recipe.After),
	}
	keptTables.Add(key, t, len(t.before)+len(t.twiddles)+len(t.filter)+len(t.after))
	return t
}

// asPanels lays out the first count elements of a row-major matrix as a pass sees them. The rest is 0.
func (s *splitFourier) asPanels(pass *columnPass, count int, element func(i int) complex128, poll fft.Poll) []byte {
	if count == 0 {
		return nil
	}
	table, err := memory.Allocate(pass.columns.Count * s.panelBytes(pass.length))
	if err != nil {
		panic(err)
	}
	narrow, wide := memory.As[float32](table), memory.As[float64](table)
	for i := range count {
		poll.At(i)
		row, column := i/pass.columns.Total, i%pass.columns.Total
		at, v := (column/s.lanes*pass.length+row)*2*s.lanes+column%s.lanes, element(i)
		if s.part == dtype.F64 {
			wide[at], wide[at+s.lanes] = real(v), imag(v)
		} else {
			narrow[at], narrow[at+s.lanes] = float32(real(v)), float32(imag(v))
		}
	}
	return table
}
