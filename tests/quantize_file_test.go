package tenon_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/tenontest"
)

func init() {
	packageFunctions["QuantizeWeight"] = func(x tenon.Tensor, f tenon.BlockFormat) (tenon.Tensor, error) {
		return tenon.QuantizeWeight(context.Background(), x, f)
	}
}

func TestQuantizeWeightRoundsAFileAsItIsRead(t *testing.T) {
	const rows, width = 260, 500 // which is not whole blocks
	ids := tenon.FromSlice([]int32{3, -1})
	enginetest.EachBackend(t, func(t *testing.T) {
		for stored, format := range map[tenon.DType]tenon.BlockFormat{
			tenon.F32: tenon.Q8_0, tenon.BF16: tenon.Q4_K, tenon.F16: tenon.MXFP4,
		} {
			dense, _ := tenon.NewRNG(4).Normal(tenon.NewShape(stored, rows, width), 0, 1)
			file := &meteredReader{data: bytesOfTensor(t, dense)}
			w, err := tenon.QuantizeWeight(t.Context(), tenon.FromReaderAt(file, dense.Shape(), nil), format)
			mustSucceed(t, err)
			want := dense.Quantize(format, 1)
			lookUp := tenon.Compile(func(ids tenon.Tensor) tenon.Tensor { return w.Take(0, ids) })
			x := call(t, lookUp, ids)
			tenontest.Within(t, x, want.Take(0, ids), tenontest.Tolerance{})
			generated := !strings.HasSuffix(t.Name(), "portable") // which reads a table whole
			if read := int(file.count.Load()); generated && read > dense.Shape().Bytes()/2 {
				t.Errorf("%v: two rows took %d bytes of the file", stored, read)
			}
			product := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { return x.Dot(w, 1) })
			tenontest.Within(t, call(t, product, x), x.Dot(want, 1), tenontest.Tolerance{Abs: 1e-3})
			tenontest.Within(t, w, want, tenontest.Tolerance{})
		}
	})
}

func TestQuantizeWeightOfBlocksViewsAndCutFiles(t *testing.T) {
	shape := tenon.NewShape(tenon.F32, 320, 256)
	data := make([]byte, shape.Count()/32*34)
	for i := range data {
		data[i] = byte(i * 7 % 61) // small enough to be finite as a scale
	}
	blocks := tenon.BlocksFromReaderAt(bytes.NewReader(data), shape, tenon.Q8_0, nil)
	inMemory := tenon.FromBlocks(data, shape, tenon.Q8_0, nil)
	for _, c := range []struct {
		from, want tenon.Tensor
		format     tenon.BlockFormat
	}{
		{blocks, inMemory.Quantize(tenon.Q5_1, 1), tenon.Q5_1},
		{blocks, inMemory, tenon.Q8_0},
		{blocks.SwapAxes(0, 1), inMemory.SwapAxes(0, 1).Quantize(tenon.Q4_0, 1), tenon.Q4_0},
		{blocks.Reshape(-1, 40), inMemory.Reshape(-1, 40).Quantize(tenon.Q4_0, 1), tenon.Q4_0},
	} {
		got, err := tenon.QuantizeWeight(t.Context(), c.from, c.format)
		mustSucceed(t, err)
		tenontest.Within(t, got, c.want, tenontest.Tolerance{})
	}

	cut, err := tenon.QuantizeWeight(t.Context(), tenon.FromReaderAt(bytes.NewReader(data), shape, nil), tenon.Q4_0)
	mustSucceed(t, err)
	if err := tenon.Eval(t.Context(), cut); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a cut file: got %v", err)
	}
	if _, err := tenon.QuantizeWeight(t.Context(), blocks, 0); !errors.Is(err, tenon.ErrValue) {
		t.Errorf("no format: got %v", err)
	}
}
