package dtype

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/big"
	"testing"
)

func TestSaturate(t *testing.T) {
	for _, c := range []struct {
		d    DType
		v    float64
		want int64
	}{
		{I4, 7.9, 7}, {I4, 8, 7}, {I4, -8.9, -8}, {U4, 16, 15}, {U8, -0.9, 0}, {U8, -1, 0}, {I8, -1.9, -1},
		{I32, math.NaN(), 0}, {I32, 3e9, math.MaxInt32}, {I32, math.Inf(-1), math.MinInt32}, {U32, 3e9, 3e9},
		{I64, 0x1p63, math.MaxInt64}, {I64, 0x1p63 - 1024, 1<<63 - 1024}, {I64, -0x1p64, math.MinInt64},
		{U64, 0x1p63, math.MinInt64}, {U64, 0x1p64 - 2048, -2048}, {U64, 0x1p64, -1}, {U64, math.NaN(), 0},
	} {
		if got := c.d.Saturate(c.v); got != c.want {
			t.Errorf("%v as %v is %d, want %d", c.v, c.d, got, c.want)
		}
	}
}

func TestIntegersRoundOnce(t *testing.T) {
	for d, precision := range map[DType]uint{BF16: 8, F32: 24, F64: 53} {
		for top := precision; top < 64; top++ {
			// Both kinds of tie, and their neighbours.
			for _, tie := range []uint64{1<<top | 1<<(top-precision), 1<<top | 3<<(top-precision)} {
				for v := tie - 1; v <= tie+1; v++ {
					want, _ := new(big.Float).SetPrec(precision).SetUint64(v).Float64()
					if got := d.Round(d.FromInteger(int64(v), U64)); got != want {
						t.Errorf("%d as %v is %v, want %v", v, d, got, want)
					}
					if got := d.Round(d.FromInteger(-int64(v), I64)); top < 63 && got != -want {
						t.Errorf("-%d as %v is %v, want %v", v, d, got, -want)
					}
				}
			}
		}
	}
}

func TestStoredLiterals(t *testing.T) {
	order := binary.NativeEndian
	for _, c := range []struct {
		d    DType
		v    float64
		want []byte
	}{
		{Bool, math.NaN(), []byte{1}},
		{Bool, 0, []byte{0}},
		{I8, -2, []byte{0xfe}},
		{U16, 1e9, []byte{0xff, 0xff}},
		{F8E4M3FN, 448, []byte{0x7e}},
		{BF16, -2, order.AppendUint16(nil, 0xc000)},
		{F16, 1, order.AppendUint16(nil, 0x3c00)},
		{F32, 1.0 / 7, order.AppendUint32(nil, 0x3e124925)},
		{F64, math.Copysign(0, -1), order.AppendUint64(nil, 1<<63)},
		{C64, 1, order.AppendUint32(order.AppendUint32(nil, 0x3f800000), 0)},
	} {
		if got := c.d.Literal(c.v).Stored(c.d); !bytes.Equal(got[:c.d.Size()], c.want) {
			t.Errorf("%v as %v is stored as %x, want %x", c.v, c.d, got[:c.d.Size()], c.want)
		}
	}
}
