package tenon_test

import (
	"bytes"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
)

// meteredReader counts the bytes that are read, and fails once it is broken.
type meteredReader struct {
	data     []byte
	count    atomic.Int64
	broken   atomic.Bool
	released atomic.Bool
}

var errBroken = errors.New("the reader is broken")

func (r *meteredReader) ReadAt(p []byte, offset int64) (int, error) {
	if r.broken.Load() {
		return 0, errBroken
	}
	r.count.Add(int64(len(p)))
	return bytes.NewReader(r.data).ReadAt(p, offset)
}

func (r *meteredReader) tensor(s tenon.Shape) tenon.Tensor {
	return tenon.FromReaderAt(r, s, func() { r.released.Store(true) })
}

// smallIntegers makes every sum exact, in whatever order it is taken.
func smallIntegers(dt tenon.DType, sizes ...int) tenon.Tensor {
	values := make([]float32, tenon.NewShape(dt, sizes...).Count())
	for i := range values {
		values[i] = float32(uint32(i)*2654435761>>29) - 3
	}
	return tenon.FromSlice(values, sizes...).Cast(dt)
}

func bytesOfTensor(t *testing.T, x tenon.Tensor) []byte {
	t.Helper()
	data, err := tenon.Bytes(x)
	mustSucceed(t, err)
	return data
}

func expectSameBytes(t *testing.T, got, want tenon.Tensor) {
	t.Helper()
	if !bytes.Equal(bytesOfTensor(t, got), bytesOfTensor(t, want)) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestATensorFromAReaderIsLikeOneInMemory(t *testing.T) {
	type T = tenon.Tensor
	const rows, columns = 522, 300
	ids := func(x T) T { return x.Slice(1, 0, 5).Add(x.Const(3)).MulScalar(80).Cast(tenon.I32) }
	uses := map[string]func(x, w T) T{
		"product":    func(x, w T) T { return x.MatMul(w) },
		"transposed": func(x, w T) T { return x.Slice(1, 0, columns).MatMul(w.Permute()) },
		"sliced":     func(x, w T) T { return x.Slice(1, 0, 100).MatMul(w.Slice(0, 7, 107).Slice(1, 3, 290)) },
		"flipped":    func(x, w T) T { return x.MatMul(w.Reverse(1)) },
		"batched":    func(x, w T) T { return x.Reshape(3, 1, rows).MatMul(w.Reshape(rows, 3, 100).Permute(1, 0, 2)) },
		"folded":     func(x, w T) T { return x.MatMul(w.Abs()) },
		"summed":     func(x, w T) T { return w.Mul(x.Sum(0).Reshape(rows, 1)).Sum(0) },
		"looked up":  func(x, w T) T { return w.Take(0, ids(x)) },
		"columns":    func(x, w T) T { return w.Permute().Take(1, ids(x)).Slice(0, 9, 200) },
		"tied":       func(x, w T) T { return w.Take(0, ids(x)).MatMul(w.Permute()) },
		"in a branch": func(x, w T) T {
			yes := func() T { return x.MatMul(w).Add(w.Take(0, ids(x)).Sum(1)) }
			return tenon.Cond(x.Abs().Sum().Greater(x.Const(0)), yes, func() T { return w.Slice(0, 0, 3) })
		},
	}
	x := smallIntegers(tenon.F32, 3, rows)
	for name, use := range uses {
		for _, dt := range []tenon.DType{tenon.F32, tenon.BF16} {
			t.Run(name+"/"+dt.String(), func(t *testing.T) {
				w := smallIntegers(dt, rows, 4*columns).Slice(1, 0, columns)
				r := &meteredReader{data: bytesOfTensor(t, w)}
				want := use(x, w.Cast(tenon.F32))
				for _, precision := range []tenon.DType{tenon.F32, tenon.BF16} {
					captured := r.tensor(w.Shape()).Cast(tenon.F32)
					compiled := tenon.Compile(func(x T) T { return use(x, captured) }, tenon.Precision(precision))
					expectSameBytes(t, mustCall(t, compiled, x), want)
				}
				expectSameBytes(t, use(x, r.tensor(w.Shape()).Cast(tenon.F32)), want)
			})
		}
	}
}

func TestBlocksFromAReaderAreLikeThoseInMemory(t *testing.T) {
	const rows, depth, blockBytes = 1203, 256, 34
	data := bytesOfTensor(t, smallIntegers(tenon.I8, rows*depth/32*blockBytes))
	for i := 0; i < len(data); i += blockBytes {
		data[i], data[i+1] = 0, 0x3c // a scale of 1, in F16
	}
	shape := tenon.NewShape(tenon.F32, rows, depth)
	tied := func(w tenon.Tensor) tenon.Tensor {
		f := tenon.Compile(func(ids tenon.Tensor) tenon.Tensor { return w.Take(0, ids).MatMul(w.Permute()) })
		return mustCall(t, f, tenon.FromSlice([]int32{0, 700, rows - 1}))
	}
	got := tied(tenon.BlocksFromReaderAt(bytes.NewReader(data), shape, tenon.Q8_0, nil))
	expectSameBytes(t, got, tied(tenon.FromBlocks(data, shape, tenon.Q8_0, nil)))
}

func TestOnlyWhatIsUsedOfAReaderIsKept(t *testing.T) {
	if backend, _ := engine.Current(); !backend.Machine().Generates() {
		t.Skip("nothing is packed or fused")
	}
	w := smallIntegers(tenon.F32, 2000, 128)
	r := &meteredReader{data: bytesOfTensor(t, w)}
	table := r.tensor(w.Shape())
	tied := func(w, ids tenon.Tensor) tenon.Tensor { return w.Take(0, ids).MatMul(w.Permute()) }
	f := tenon.Compile(func(ids tenon.Tensor) tenon.Tensor { return tied(table, ids) })
	seen, more := tenon.FromSlice([]int32{5, 1999}), tenon.FromSlice([]int32{5, 5, 1999})
	expectSameBytes(t, mustCall(t, f, seen), tied(w, seen))
	if read := r.count.Load(); read > int64(len(r.data))*11/10 {
		t.Errorf("%d bytes were read of %d", read, len(r.data))
	}
	r.broken.Store(true)
	expectSameBytes(t, mustCall(t, f, more), tied(w, more))
	unseen := tenon.FromSlice([]int32{5, 1000})
	if _, err := f.Call(t.Context(), unseen); !errors.Is(err, errBroken) {
		t.Errorf("a row that was never read gave %v", err)
	}
	r.broken.Store(false)
	expectSameBytes(t, mustCall(t, f, unseen), tied(w, unseen))
}

func TestRowsAreReadFromManyGoroutines(t *testing.T) {
	w := smallIntegers(tenon.F32, 2000, 128)
	table := (&meteredReader{data: bytesOfTensor(t, w)}).tensor(w.Shape())
	f := tenon.Compile(func(ids tenon.Tensor) tenon.Tensor { return table.Take(0, ids) })
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for row := int32(0); row < 2000; row += 15 {
				ids := tenon.FromSlice([]int32{row, 1999 - row})
				expectSameBytes(t, mustCall(t, f, ids), w.Take(0, ids))
			}
		})
	}
	group.Wait()
}

func TestEvalEndsTheNeedForAReader(t *testing.T) {
	w := smallIntegers(tenon.F32, 300, 300)
	r := &meteredReader{data: bytesOfTensor(t, w)}
	x := r.tensor(w.Shape())
	if r.count.Load() != 0 || r.released.Load() {
		t.Fatal("the reader was used before it was needed")
	}
	mustSucceed(t, tenon.Eval(t.Context(), x))
	if r.broken.Store(true); !r.released.Load() {
		t.Error("the reader was not released")
	}
	expectSameBytes(t, mustCall(t, tenon.Compile(x.MatMul), w), w.MatMul(w))
	expectSameBytes(t, mustCall(t, tenon.Compile(increment), tenon.Donate(x)), increment(w))
}

func TestReadersThatFail(t *testing.T) {
	for _, count := range []int{10, 100_000} {
		r := &meteredReader{data: make([]byte, 4*count-1)}
		x := r.tensor(tenon.NewShape(tenon.F32, count))
		if _, err := tenon.Bytes(x); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%d values that are cut off gave %v", count, err)
		}
		if tenon.Release(x); !r.released.Load() {
			t.Errorf("the reader of %d values was not released", count)
		}
	}
	if err := tenon.FromReaderAt(nil, tenon.NewShape(tenon.F32), nil).Err(); !errors.Is(err, tenon.ErrValue) {
		t.Errorf("no reader gave %v", err)
	}
	block := bytes.NewReader(make([]byte, 34))
	ragged := tenon.BlocksFromReaderAt(block, tenon.NewShape(tenon.F32, 33), tenon.Q8_0, nil)
	if !errors.Is(ragged.Err(), tenon.ErrShape) {
		t.Errorf("part of a block gave %v", ragged.Err())
	}
}
