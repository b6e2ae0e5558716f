package tenon_test

import (
	"bytes"
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/tenontest"
)

// rowByRow is GroupedMatMul for x [tokens, in], with the indices known in Go.
func rowByRow(x, table tenon.Tensor, ids [][]int) tenon.Tensor {
	var tokens []tenon.Tensor
	for token, choices := range ids {
		var rows []tenon.Tensor
		for _, id := range choices {
			rows = append(rows, x.Slice(0, token, token+1).MatMul(table.Slice(0, id, id+1).Squeeze(0)))
		}
		tokens = append(tokens, tenon.Concat(0, rows...))
	}
	return tenon.Stack(0, tokens...)
}

func TestGroupedMatMulShapes(t *testing.T) {
	Token, Choice, Expert := tenon.Name("token"), tenon.Name("choice"), tenon.Name("expert")
	In, Out := tenon.Name("in"), tenon.Name("out")
	x, table := smallIntegers(tenon.F32, 3, 5), smallIntegers(tenon.F32, 4, 5, 6)
	ids := tenon.FromSlice([]int64{3, 0, 1, -1, 3, 3}, 3, 2)
	want := rowByRow(x, table, [][]int{{3, 0}, {1, 3}, {3, 3}})
	enginetest.EachBackend(t, func(t *testing.T) {
		got := x.Named(Token, In).GroupedMatMul(table.Named(Expert, In, Out), ids.Named(Token, Choice))
		tenontest.Equal(t, got, want.Named(Token, Choice, Out))
		tenontest.Equal(t, x.Reshape(3, 1, 5).GroupedMatMul(table, ids), want)
		tenontest.Equal(t, x.GroupedMatMul(table, ids.Slice(1, 0, 1).Squeeze(1)), want.Slice(1, 0, 1).Squeeze(1))
		tenontest.Equal(t, x.Reshape(1, 3, 5).GroupedMatMul(table, tenon.FromSlice([]uint8{2})),
			x.MatMul(table.Slice(0, 2, 3)))

		tenontest.Equal(t, x.Slice(0, 0, 0).GroupedMatMul(table, ids.Slice(0, 0, 0)), tenon.Zeros(tenon.F32, 0, 2, 6))
		tenontest.Equal(t, x.Slice(1, 0, 0).GroupedMatMul(table.Slice(1, 0, 0), ids), tenon.Zeros(tenon.F32, 3, 2, 6))
		tenontest.Equal(t, x.GroupedMatMul(table.Slice(2, 0, 0), ids), tenon.Zeros(tenon.F32, 3, 2, 0))
	})
}

func TestGroupedMatMulRefusesBadInput(t *testing.T) {
	x, table := smallIntegers(tenon.F32, 3, 5), smallIntegers(tenon.F32, 4, 5, 6)
	ids, Out := tenon.FromSlice([]int32{0, 1, 2}), tenon.Name("out")
	expectError(t, x.GroupedMatMul(x, ids).Err(), tenon.ErrShape, "GroupedMatMul", "[matrices, in, out]")
	expectError(t, x.GroupedMatMul(table.SwapAxes(1, 2), ids).Err(), tenon.ErrShape, "GroupedMatMul")
	expectError(t, x.GroupedMatMul(table, ids.Slice(0, 0, 2)).Err(), tenon.ErrShape, "GroupedMatMul")
	expectError(t, x.GroupedMatMul(table, ids.Cast(tenon.F32)).Err(), tenon.ErrDType, "indices must be integers")
	expectError(t, x.GroupedMatMul(table.Cast(tenon.F16), ids).Err(), tenon.ErrDType, "GroupedMatMul")
	named := table.Slice(2, 0, 3).Named(tenon.Unnamed, tenon.Unnamed, Out)
	expectError(t, x.GroupedMatMul(named, ids.Named(Out)).Err(), tenon.ErrShape, "share an axis")

	enginetest.EachBackend(t, func(t *testing.T) {
		f := tenon.Compile(func(ids tenon.Tensor) tenon.Tensor { return x.GroupedMatMul(table, ids) })
		for _, bad := range []int32{4, -5, math.MaxInt32} {
			_, err := f.Call(t.Context(), tenon.FromSlice([]int32{0, bad, 2}))
			expectError(t, err, tenon.ErrIndex, "GroupedMatMul")
		}
		err := tenon.Eval(t.Context(), x.GroupedMatMul(table.Slice(0, 0, 0), ids))
		expectError(t, err, tenon.ErrIndex, "GroupedMatMul")
	})
}

// What is not finite in one row or matrix must reach no other, nor the gradient of a matrix that no row picks.
func TestGroupedMatMulKeepsGroupsApart(t *testing.T) {
	const tokens, in, out = 40, 6, 9
	nan := func(sizes ...int) tenon.Tensor { return tenon.Full(tenon.NewShape(tenon.F32, sizes...), math.NaN()) }
	x := tenon.Concat(0, nan(1, in), smallIntegers(tenon.F32, tokens-1, in))
	table := tenon.Concat(0, nan(1, in, out), smallIntegers(tenon.F32, 3, in, out))
	known, flat := [][]int{{1}}, []int{1}
	for token := 1; token < tokens; token++ {
		id := 2 + min(token%7, 1)
		known, flat = append(known, []int{id}), append(flat, id)
	}
	run := func(product func(x, table tenon.Tensor) tenon.Tensor) []tenon.Tensor {
		at := [2]tenon.Tensor{x, table}
		y, pull := tenon.VJP(func(at [2]tenon.Tensor) tenon.Tensor { return product(at[0], at[1]) }, at)
		grads := pull(smallIntegers(tenon.F32, tokens, 1, out))
		return []tenon.Tensor{y, grads[0], grads[1]}
	}
	enginetest.EachBackend(t, func(t *testing.T) {
		want := run(func(x, table tenon.Tensor) tenon.Tensor { return rowByRow(x, table, known) })
		got := run(func(x, table tenon.Tensor) tenon.Tensor {
			return x.GroupedMatMul(table, tenon.FromSlice(flat, tokens, 1))
		})
		for i := range got {
			tenontest.Equal(t, got[i], want[i])
		}
	})
}

func TestATableFromAReaderIsReadOnceAndKeptPacked(t *testing.T) {
	const matrices, in, out = 6, 256, 200
	x, table := smallIntegers(tenon.F32, 3, in), smallIntegers(tenon.F32, matrices, in, out)
	r := &meteredReader{data: bytesOfTensor(t, table)}
	inFile := r.tensor(table.Shape())
	f := tenon.Compile(func(ids tenon.Tensor) tenon.Tensor { return x.GroupedMatMul(inFile, ids) })
	got := mustCall(t, f, tenon.FromSlice([]int32{5, 0, 5}, 3, 1))
	tenontest.Equal(t, got, rowByRow(x, table, [][]int{{5}, {0}, {5}}))
	if backend, _ := engine.Current(); backend.Machine().Generates() {
		r.broken.Store(true) // another shape must find the same packed table
	}
	got = mustCall(t, f, tenon.FromSlice([]int32{1, 2, 3, 4, 4, 1}, 3, 2))
	tenontest.Equal(t, got, rowByRow(x, table, [][]int{{1, 2}, {3, 4}, {4, 1}}))
	if read := r.count.Load(); read > int64(len(r.data))*11/10 {
		t.Errorf("%d bytes were read of %d", read, len(r.data))
	}
}

func TestAQuantizedTableFromAReader(t *testing.T) {
	const matrices, in, out, blockBytes = 6, 256, 203, 34
	data := bytesOfTensor(t, smallIntegers(tenon.I8, matrices*out*in/32*blockBytes))
	for i := 0; i < len(data); i += blockBytes {
		data[i], data[i+1] = 0, 0x3c // a scale of 1, in F16
	}
	x, shape := smallIntegers(tenon.F32, 2, in), tenon.NewShape(tenon.F32, matrices, out, in)
	inFile := tenon.BlocksFromReaderAt(bytes.NewReader(data), shape, tenon.Q8_0, nil).SwapAxes(1, 2)
	product := func(ids tenon.Tensor) tenon.Tensor { return x.GroupedMatMul(inFile, ids) }
	got := mustCall(t, tenon.Compile(product, tenon.Precision(tenon.F32)), tenon.FromSlice([]int32{5, 0, 2, 5}, 2, 2))
	expanded := tenon.FromBlocks(data, shape, tenon.Q8_0, nil).AddScalar(0).SwapAxes(1, 2)
	tenontest.Equal(t, got, rowByRow(x, expanded, [][]int{{5, 0}, {2, 5}}))
}

// A loop packs a table that it captures part of the way through.
func TestGroupedMatMulInALoop(t *testing.T) {
	const steps, matrices, in, out = 9, 4, 32, 20
	x, floats := smallIntegers(tenon.F32, 2, in), smallIntegers(tenon.F32, matrices, in, out)
	var ids []int
	var known [][][]int
	for step := range steps {
		a, b := step%matrices, step*step%matrices
		ids, known = append(ids, a, b), append(known, [][]int{{a}, {b}})
	}
	enginetest.EachBackend(t, func(t *testing.T) {
		for _, table := range []tenon.Tensor{floats, floats.Quantize(tenon.Q8_0, 1)} {
			f := tenon.Compile(func(table tenon.Tensor) tenon.Tensor {
				_, ys := tenon.Scan(func(carry, ids tenon.Tensor) (_, y tenon.Tensor) {
					return carry, carry.GroupedMatMul(table, ids)
				}, x, tenon.FromSlice(ids, steps, 2, 1), 0)
				return ys
			}, tenon.Precision(tenon.F32))
			got := mustCall(t, f, table)
			for step := range steps {
				want := rowByRow(x, table.AddScalar(0), known[step])
				tenontest.Within(t, got.Slice(0, step, step+1).Squeeze(0), want, tenontest.Tolerance{Abs: 1e-3})
			}
		}
	})
}
