package tenon_test

import (
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
)

func TestAxisNames(t *testing.T) {
	if tenon.Name("seq") != seq || tenon.Name("Seq") == seq || tenon.Name("") != unnamed || tenon.Name(" \t") != unnamed {
		t.Error("names are equal exactly when their strings are, and blank ones are Unnamed")
	}
	for a, want := range map[tenon.Axis]string{seq: "seq", -1: "-1", 1 << 20: "Unnamed", 1<<20 + 1: "Keep"} {
		if a.String() != want {
			t.Errorf("got %v, want %s", a, want)
		}
	}
}

func TestShapeQueries(t *testing.T) {
	s := tenon.NewShape(tenon.I4, 3, 1, 5).Named(batch, unnamed, d)
	for a, want := range map[tenon.Axis]int{0: 0, 2: 2, -1: 2, -3: 0, d: 2, 3: -1, -4: -1, seq: -1, unnamed: -1, tenon.Keep: -1} {
		if position, ok := s.Lookup(a); ok != (want >= 0) || ok && position != want {
			t.Errorf("Lookup(%v) = %d, %v", a, position, ok)
		}
	}
	s.Sizes()[0] = 99
	if !slices.Equal(s.Sizes(), []int{3, 1, 5}) || !slices.Equal(s.Strides(), []int{5, 5, 1}) || s.Count() != 15 || s.Bytes() != 8 {
		t.Errorf("%v has sizes %v, strides %v, %d elements and %d bytes", s, s.Sizes(), s.Strides(), s.Count(), s.Bytes())
	}
	if s.FullyNamed() || !s.Remove(1).FullyNamed() || s.Name(-1) != d || !s.SameSizes(tenon.NewShape(tenon.F32, 3, 1, 5)) {
		t.Errorf("wrong answer about the names or sizes of %v", s)
	}
	if !s.CanBroadcastTo(s.Resize(1, 7)) || s.Resize(1, 7).CanBroadcastTo(s) {
		t.Error("only a size of 1 stretches")
	}
}

func TestShapeAlgebra(t *testing.T) {
	s := tenon.NewShape(tenon.F32, 2, 3, 4).Named(batch, seq, d)
	for want, got := range map[string]tenon.Shape{
		"{batch=2,seq=3!,d=4,f32}":             s.Sharded(seq),
		"{batch=2,key=3,4,f32}":                s.NamedLast(key, unnamed),
		"{batch=2,key=3,d=4,bf16}":             s.Rename(seq, key).WithDType(tenon.BF16),
		"{batch=2,head=8,seq=3,d=4,f32}":       s.Insert(seq, head.Of(8)),
		"{batch=2,seq=3,d=4,head=8,f32}":       s.Insert(-1, head.Of(8)),
		"{seq=3,f32}":                          s.Remove(-1, batch),
		"{d=4,seq=3,batch=2,f32}":              s.Permute(),
		"{seq=3,d=4,batch=2,f32}":              s.MoveLast(batch),
		"{4,6,f32}":                            s.Reshape(4, tenon.Auto),
		"{batch=2,seq=3,head=2,feature=2,f32}": s.SplitAxis(d, head.Of(tenon.Auto), feature.Of(2)),
		"{key=6,d=4,f32}":                      s.Merge(key, batch, seq),
	} {
		if got.String() != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
	expectError(t, s.Resize(d, -1).Permute().Err(), tenon.ErrShape, thisLine()+"Resize")
}

func TestShapeIsAComparableValueThatNeverAllocates(t *testing.T) {
	want, equal := tenon.NewShape(tenon.F32, 4, 6).Named(d, seq), false
	allocations := testing.AllocsPerRun(10, func() {
		s := tenon.NewShape(tenon.F16, 6, 1, 4).Named(key, unnamed, d).Remove(1).Rename(key, seq).WithDType(tenon.F32)
		s = s.SplitAxis(seq, head.Of(2), key.Of(tenon.Auto)).Merge(seq, head, key).Insert(0, batch.Of(3)).Remove(batch)
		equal = s.Resize(d, s.Size(d)).Sharded().MoveLast(d).Permute() == want && s.Reshape(24).Count() == 24
	})
	if !equal || allocations != 0 {
		t.Errorf("equal is %v, after %v allocations", equal, allocations)
	}
}
