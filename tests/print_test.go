package tenon_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
)

func TestStringMatchesNumPy(t *testing.T) {
	var cases []struct {
		Type, Text string
		Sizes      []int
		Data       []byte
	}
	file, err := os.ReadFile("testdata/print.json")
	if err == nil {
		err = json.Unmarshal(file, &cases)
	}
	mustSucceed(t, err)
	enginetest.EachBackend(t, func(t *testing.T) {
		for dt := tenon.Bool; dt <= tenon.C128; dt++ {
			covered := false
			for _, c := range cases {
				if c.Type != dt.String() {
					continue
				}
				covered = true
				x := tenon.FromBytes(c.Data, tenon.NewShape(dt, c.Sizes...), nil)
				if got := x.String(); got != c.Text {
					t.Errorf("%v: got\n%s\nwant\n%s", x.Shape(), got, c.Text)
				}
			}
			if !covered {
				t.Errorf("no case of type %v", dt)
			}
		}
	})
}

func TestFormatVerbs(t *testing.T) {
	x := tenon.FromSlice([]float32{0.1, -12.3456, 3, 100}, 2, 2)
	n := tenon.FromSlice([]int{1, -20, 255})
	for _, c := range []struct {
		directive string
		tensor    tenon.Tensor
		want      string
	}{
		{"%v", x, "[[  0.1    -12.3456]\n [  3.     100.    ]]"},
		{"%s", n, "[  1 -20 255]"},
		{"%.2v", x, "[[  0.1  -12.35]\n [  3.   100.  ]]"},
		{"%+v", n.Named(seq), "{seq=3,i64}\n[  1 -20 255]"},
		{"%q", n.Reshape(3, 1), `"[[  1]\n [-20]\n [255]]"`},
		{"%.3f", x, "[[  0.100 -12.346]\n [  3.000 100.000]]"},
		{"%8.1f", x, "[[     0.1    -12.3]\n [     3.0    100.0]]"},
		{"%-6.1f", x, "[[0.1    -12.3 ]\n [3.0    100.0 ]]"},
		{"%+07.1f", x, "[[+0000.1 -0012.3]\n [+0003.0 +0100.0]]"},
		{"%.1e", x, "[[ 1.0e-01 -1.2e+01]\n [ 3.0e+00  1.0e+02]]"},
		{"%g", x, "[[     0.1 -12.3456]\n [       3      100]]"},
		{"%d", x.Index(0, 1), "[  3. 100.]"},
		{"%.3f", n, "[  1 -20 255]"},
		{"%5v", n, "[    1   -20   255]"},
		{"%x", n, "[  1 -14  ff]"},
		{"%t", n.GreaterScalar(0), "[ true false  true]"},
		{"%.3f", tenon.Scalar(math.Pi), "3.142"},
		{"%.3v", tenon.Scalar(math.Pi), "3.142"},
		{"%.1f", tenon.FromSlice([]float64{math.NaN(), math.Inf(1), math.Inf(-1), 1}), "[ nan  inf -inf  1.0]"},
		{"%.1f", tenon.FromSlice([]complex64{1 + 2i, -3i}), "[1.0+2.0j 0.0-3.0j]"},
	} {
		if got := fmt.Sprintf(c.directive, c.tensor); got != c.want {
			t.Errorf("%s: got\n%s\nwant\n%s", c.directive, got, c.want)
		}
	}
}

func TestPrintingCopiesOnlyWhatItShows(t *testing.T) {
	const row = "[0 1 2 ... 0 1 2]"
	stored := tenon.Wrap(make([]uint8, 64<<20), 4, tenon.Auto)
	virtual := tenon.FromSlice([]int{0, 1, 2}).Tile(0, 3).Expand(tenon.Unnamed.Of(1 << 24)).Permute()
	enginetest.EachBackend(t, func(t *testing.T) {
		var zeros, rows string
		if size := bytesAllocatedBy(func() { zeros, rows = stored.String(), virtual.String() }); size > 4<<20 {
			t.Errorf("printing allocated %d bytes", size)
		}
		if want := "[" + strings.Repeat("[0 0 0 ... 0 0 0]\n ", 3) + "[0 0 0 ... 0 0 0]]"; zeros != want {
			t.Errorf("got\n%s\nwant\n%s", zeros, want)
		}
		if want := "[" + strings.Repeat(row+"\n ", 3) + "..." + strings.Repeat("\n "+row, 3) + "]"; rows != want {
			t.Errorf("got\n%s\nwant\n%s", rows, want)
		}
	})
}

func TestPrintingATensorWithoutValues(t *testing.T) {
	released := vector(1, 2)
	dependent := released.Neg()
	tenon.Release(released)
	for want, x := range map[string]tenon.Tensor{
		"<zero Tensor>":           {},
		"Sum: no axis 3":          vector(1).Sum(3),
		"ended by Release":        released,
		"Release at print_test":   dependent,
		"index 5 is out of range": vector(1).Take(0, tenon.Scalar(5)),
	} {
		for _, directive := range []string{"%v", "%+v", "%#v", "%.3f"} {
			if got := fmt.Sprintf(directive, x); !strings.Contains(got, want) {
				t.Errorf("%s gave %q, want %q in it", directive, got, want)
			}
		}
	}

	var traced string
	_, err := tenon.Compile(func(x tenon.Tensor) tenon.Tensor {
		traced = x.Exp().String()
		return x
	}).Call(context.Background(), vector(1, 2).Named(seq))
	mustSucceed(t, err)
	if want := "<traced {seq=2,f32}>"; traced != want {
		t.Errorf("got %q, want %q", traced, want)
	}
}
