package portable

import (
	"math/cmplx"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/cpu/fft"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

func fourier(f *run.Frame, def *ir.Def, args []array, out array) error {
	t := def.Fourier()
	if err := fft.CheckMemory(t.Length); err != nil {
		return err
	}
	from, to := args[0].along(def.Rank()-1), out.along(def.Rank()-1)
	recipe, padded := fft.NewRecipe(t, f.Poll), fft.Padded(t.Length)
	there := fft.NewTransform(padded, t.Inverse, f.Poll)
	var back *fft.Transform
	if recipe.Filter != nil {
		back = fft.NewTransform(padded, !t.Inverse, f.Poll)
	}
	return inGroups(f, ir.Product(to.dims), 16*padded, 2*padded, func(scratch []complex128, line int) {
		x, spare := scratch[:padded], scratch[padded:][:padded]
		clear(x)
		loadLine(x[:from.length], &from, line)
		for _, k := range fft.RealTerms(t) {
			x[k] = complex(real(x[k]), 0)
		}
		fft.Multiply(x, recipe.Before)
		x, spare = there.Apply(x, spare)
		if back != nil {
			fft.Multiply(x, recipe.Filter)
			x, _ = back.Apply(x, spare)
		}
		fft.Multiply(x, recipe.After)
		spreadNaN(x[:to.length], def.DType.Part())
		storeLine(&to, line, x[:to.length])
	})
}

// spreadNaN makes a line NaN throughout unless its first term is finite: see [ir.NewFFT].
func spreadNaN(x []complex128, part dtype.DType) {
	first := complex(part.Round(real(x[0])), part.Round(imag(x[0])))
	if cmplx.IsInf(first) || cmplx.IsNaN(first) {
		for i := range x {
			x[i] = cmplx.NaN()
		}
	}
}

// loadLine reads a real or a complex line.
func loadLine(x []complex128, from *lines, line int) {
	if from.dtype.Is(dtype.Complex) {
		load(x, &from.array, from.offset(line), from.stride)
		return
	}
	parts := make([]float64, len(x))
	load(parts, &from.array, from.offset(line), from.stride)
	for i, v := range parts {
		x[i] = complex(v, 0)
	}
}

// storeLine writes a complex line, or its real parts.
func storeLine(to *lines, line int, x []complex128) {
	if to.dtype.Is(dtype.Complex) {
		store(&to.array, to.offset(line), to.stride, x)
		return
	}
	parts := make([]float64, len(x))
	for i, v := range x {
		parts[i] = real(v)
	}
	store(&to.array, to.offset(line), to.stride, parts)
}
