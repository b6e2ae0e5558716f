package tenon_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/tenontest"
)

// The zml_mlx_*_test.go files hold the shapes and values with which ZML and a port of MLX test themselves.

// dimsOf reads axes written as "a=10 20".
func dimsOf(text string) (dims []tenon.Dim) {
	for field := range strings.FieldsSeq(text) {
		cut := strings.Index(field, "=")
		size, err := strconv.Atoi(field[cut+1:])
		if err != nil {
			panic(err)
		}
		dims = append(dims, tenon.Name(field[:max(cut, 0)]).Of(size))
	}
	return dims
}

// axesOf reads axes written as "a -1".
func axesOf(text string) (axes []tenon.Axis) {
	for field := range strings.FieldsSeq(text) {
		if position, err := strconv.Atoi(field); err == nil {
			axes = append(axes, tenon.Axis(position))
		} else {
			axes = append(axes, tenon.Name(strings.Trim(field, "_")))
		}
	}
	return axes
}

func axisOf(text string) tenon.Axis { return axesOf(text)[0] }

func shaped(text string) tenon.Shape { return tenon.NewShape(tenon.I32).Insert(0, dimsOf(text)...) }

func zerosShaped(text string) tenon.Tensor { return tenon.Full(shaped(text), 0) }

func expectZeros(t *testing.T, got tenon.Tensor, shape string) {
	t.Helper()
	if got.Shape() != shaped(shape) {
		t.Errorf("got %v (error %v), want %s", got.Shape(), got.Err(), shape)
	} else if got.Shape().Count() < 100_000 {
		tenontest.Equal(t, got, zerosShaped(shape))
	}
}

func TestPriorShapeAlgebra(t *testing.T) {
	a, b, c := axisOf("a"), axisOf("b"), axisOf("c")
	one, abc := unnamed.Of(1), shaped("a=10 b=11 c=12")
	abcd := abc.Insert(-1, d.Of(13))
	for i, each := range []struct {
		got  tenon.Shape
		want string
	}{
		{shaped("2 5 3").Reshape(tenon.Auto, 3), "10 3"},
		{shaped("2 5 3").Reshape(10, -1), "10 3"},
		{shaped("2 5 3").Reshape(-1), "30"},
		{shaped("10 11 12").Insert(1, one), "10 1 11 12"},
		{shaped("10 11 12 13").Insert(-2, one), "10 11 12 1 13"}, // the position counts in the result
		{shaped("10 11 12 13").Insert(-1, one), "10 11 12 13 1"},
		{shaped("a=10 b=11").Insert(-1, c.Of(12)), "a=10 b=11 c=12"},
		{shaped("10 11 12").Remove(1), "10 12"},
		{shaped("10 11 12 13").Remove(-1), "10 11 12"},
		{shaped("10 11 12").Remove(0, 1), "12"},
		{shaped("10 11 12 13").Remove(-1, -2), "10 11"},
		{shaped("10 11 12").Permute(2, 1, 0), "12 11 10"},
		{abcd.Permute(0, 2, 1, 3), "a=10 c=12 b=11 d=13"},
		{shaped("0 1").Named(a, b), "a=0 b=1"},
		{shaped("0 1 2 3").Named(axesOf("_ _ a b")...), "0 1 a=2 b=3"},
		{shaped("0 1").NamedLast(a, b), "a=0 b=1"},
		{shaped("0 1 2 3 4").NamedLast(a, b), "0 1 2 a=3 b=4"},
		{shaped("0 1 2 3 4 5 6").NamedLast(a, b, c), "0 1 2 3 a=4 b=5 c=6"},
		{shaped("a=0 b=1 c=2").Rename(a, axisOf("x")).Rename(c, axisOf("z")), "x=0 b=1 z=2"},
		{abc.MoveLast(a), "b=11 c=12 a=10"},
		{abc.MoveLast(b, a), "c=12 b=11 a=10"},
		{abcd.MoveLast(b, d), "a=10 c=12 b=11 d=13"},
		{abcd.Insert(-1, dimsOf("e=14")...).MoveLast(axesOf("b d c e")...), "a=10 b=11 d=13 c=12 e=14"},
		{shaped("a=10 b=3").SplitAxis(a, dimsOf("a1=5 a2=2")...), "a1=5 a2=2 b=3"},
		{shaped("a=10 b=3").SplitAxis(a, dimsOf("a1=-1 a2=2")...), "a1=5 a2=2 b=3"},
		{shaped("a=10 b=3").SplitAxis(-2, dimsOf("a1=5 a2=-1")...), "a1=5 a2=2 b=3"},
		{shaped("a1=5 a2=2 b=3 c=4").Merge(a, axesOf("a1 a2")...), "a=10 b=3 c=4"},
		{shaped("a=5 b1=2 b2=3").Merge(c, axesOf("b1 b2")...), "a=5 c=6"},
		{shaped("a1=5 a2=2 b=3").Merge(a, 0, 1), "a=10 b=3"},
		{shaped("b=2 a=3").Outer(shaped("b=2 c=4")), "b=2 a=3 c=4"},
		{shaped("2 3").Outer(shaped("3")), "2 3 3"},
	} {
		if each.got != shaped(each.want) {
			t.Errorf("case %d: got %v, want %s", i, each.got, each.want)
		}
	}
	if got := abc.Sharded(a).MoveLast(a).String(); got != "{b=11,c=12,a=10!,i32}" {
		t.Errorf("got %s, but a mark travels with its axis", got)
	}
	if got := shaped("a=5 b=6 c=7").Bytes(); got != 4*5*6*7 {
		t.Errorf("got %d bytes", got)
	}
	for _, refused := range []tenon.Shape{
		abc.Remove(3), abc.Remove(a, 0), abc.Permute(0, 0, 1), abc.Rename(a, b), abc.SplitAxis(a, dimsOf("3 3")...),
		abc.Outer(shaped("a=9")), abcd.Outer(shaped("1 1 1 1 1")),
	} {
		expectError(t, refused.Err(), tenon.ErrShape)
	}
}

func TestPriorDotShapes(t *testing.T) {
	for _, c := range [][4]string{
		{"c=20", "c=20", "c", ""},
		{"a=20 b=21 c=22", "a=20 d=23 c=22", "c", "a=20 b=21 d=23"},
		{"a=20 b=21 c=22", "c=22 d=23 e=24", "c", "a=20 b=21 d=23 e=24"},
		{"a=20 b=21 c=22", "c=22 d=23 a=20", "c a", "b=21 d=23"},
	} {
		expectZeros(t, zerosShaped(c[0]).Dot(zerosShaped(c[1]), axesOf(c[2])...), c[3])
	}
}

func TestPriorTakeShapes(t *testing.T) {
	const ab = "a=10 b=20"
	for _, c := range [][4]string{
		{"a=10", "a", "", ""},
		{"a=10", "a", "n=8", "n=8"},
		{ab, "a", "", "b=20"},
		{ab, "a", "n=8", "n=8 b=20"},
		{ab, "0", "n=8", "n=8 b=20"},
		{ab, "b", "n=8", "a=10 n=8"},
		{"a=10 b=20 c=30", "b", "n=8", "a=10 n=8 c=30"},
		{ab, "b", "a=10", "a=10"},
		{ab, "a", "b=20", "b=20"},
		{ab, "b", "a=10 n=8", "a=10 n=8"},
	} {
		expectZeros(t, zerosShaped(c[0]).Take(axisOf(c[1]), zerosShaped(c[2])), c[3])
	}
	for _, c := range [][4]string{{ab, "a b", "n=8 2", "n=8"}, {"10 20", "-2 -1", "8 2", "8"}, {ab, "b", "n=8 1", "a=10 n=8"}} {
		expectZeros(t, zerosShaped(c[0]).TakeCoords(axesOf(c[1]), zerosShaped(c[2])), c[3])
	}
}

func TestPriorSliceShapes(t *testing.T) {
	const ab = "a=10 b=20"
	// Each has a tensor, the axes and sizes of a window, the starts with their coordinates last, and the result.
	for _, c := range [][5]string{
		{"a=10", "", "", "0", "a=10"},
		{"a=10", "a", "7", "1", "a=7"},
		{"a=10", "a", "7", "n=8 1", "n=8 a=7"},
		{"10", "0", "7", "n=8 1", "n=8 7"},
		{ab, "a", "7", "1", "a=7 b=20"},
		{ab, "a", "7", "n=8 1", "n=8 a=7 b=20"},
		{ab, "a", "7", "n=8 m=9 coord=1", "n=8 m=9 a=7 b=20"},
		{ab, "b", "17", "n=8 1", "n=8 a=10 b=17"},
		{ab, "a b", "7 17", "n=8 2", "n=8 a=7 b=17"},
		{ab, "b a", "17 7", "n=8 2", "n=8 a=7 b=17"},
		{"a=10 b=20 c=20", "b", "17", "n=8 1", "n=8 a=10 b=17 c=20"},
		{ab, "b", "17", "a=10 1", "a=10 b=17"},
		{"b=200 a=100 c=300", "c", "300", "a=100 b=200 1", "a=100 b=200 c=300"},
	} {
		expectZeros(t, zerosShaped(c[0]).GatherSlices(axesOf(c[1]), zerosShaped(c[3]), shaped(c[2]).Sizes()...), c[4])
	}
	for _, c := range [][4]string{
		{"a=10", "a", "1", "a=3"},
		{ab, "b", "a=10 n=8 1", "a=10 n=8 b=2"},
		{ab, "a", "n=8 1", "n=8 a=2"},
		{ab, "b a", "n=8 2", "n=8 a=3 b=2"},
		{ab, "a b", "n=8 2", "a=3 n=8 b=2"},
	} {
		expectZeros(t, zerosShaped(c[0]).ScatterSlices(axesOf(c[1]), zerosShaped(c[2]), zerosShaped(c[3]), tenon.Tensor.Add), c[0])
	}
}

func TestPriorChunkShapes(t *testing.T) {
	for i, c := range []struct {
		parts []tenon.Tensor
		want  string
	}{
		{zerosShaped("a=12").Chunk(axisOf("a"), 3), "a=4,a=4,a=4"},
		{zerosShaped("a=12 b=2").Chunk(axisOf("a"), 3), "a=4 b=2,a=4 b=2,a=4 b=2"},
		{zerosShaped("12 2").Chunk(0, 3), "4 2,4 2,4 2"},
		{zerosShaped("a=10").Split(axisOf("a"), 3, 3, 3, tenon.Auto), "a=3,a=3,a=3,a=1"},
		{zerosShaped("10 2").Split(0, 3, 3, 3, tenon.Auto), "3 2,3 2,3 2,1 2"},
		{zerosShaped("8").Split(0, 2, 2, 2, tenon.Auto), "2,2,2,2"},
	} {
		want := strings.Split(c.want, ",")
		if len(c.parts) != len(want) {
			t.Fatalf("case %d has %d parts, want %d", i, len(c.parts), len(want))
		}
		for j, part := range c.parts {
			expectZeros(t, part, want[j])
		}
	}
}
