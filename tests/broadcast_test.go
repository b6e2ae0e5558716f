package tenon_test

import (
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
)

const unnamed = tenon.Unnamed

func TestNamesTravelWithTheirAxes(t *testing.T) {
	x, w := counting(batch.Of(2), seq.Of(3), d.Of(4)), counting(head.Of(5), d.Of(4), batch.Of(2))
	ids := counting(key.Of(2)).Cast(tenon.I32)
	sharded := tenon.Full(x.Shape().Sharded(seq), 1)
	for _, c := range []struct {
		result tenon.Tensor
		want   string
	}{
		{x.Add(x.Permute()), "{batch=2,seq=3,d=4,f32}"},
		{x.Permute().Add(x), "{d=4,seq=3,batch=2,f32}"},
		{counting(d.Of(4), batch.Of(2)).Mul(x), "{batch=2,seq=3,d=4,f32}"},
		{counting(seq.Of(1), d.Of(4)).Less(counting(seq.Of(3))), "{seq=3,d=4,bool}"},
		{counting(seq.Of(1)).Add(counting(seq.Of(0))), "{seq=0,f32}"},
		{x.Const(1).Sub(x), "{batch=2,seq=3,d=4,f32}"},
		{counting(seq.Of(3), unnamed.Of(1)).Add(counting(unnamed.Of(2), unnamed.Of(1), d.Of(4))), "{2,seq=3,d=4,f32}"},
		{tenon.Where(counting(seq.Of(3)).GreaterScalar(0), counting(d.Of(4)), x), "{batch=2,seq=3,d=4,f32}"},
		{tenon.Concat(seq, x, x.Permute()), "{batch=2,seq=6,d=4,f32}"},
		{tenon.Concat(d, counting(seq.Of(1), unnamed.Of(1)), counting(unnamed.Of(1), d.Of(2))), "{seq=1,d=3,f32}"},
		{x.Sum(seq), "{batch=2,d=4,f32}"},
		{x.Max(tenon.Keep, -1), "{batch=2,seq=3,d=1,f32}"},
		{x.Mean(tenon.Keep), "{batch=1,seq=1,d=1,f32}"},
		{x.Sum(), "{f32}"},
		{x.ArgMax(seq), "{batch=2,d=4,i64}"},
		{x.Dot(w, d), "{batch=2,seq=3,head=5,f32}"},
		{w.Dot(x, d), "{batch=2,head=5,seq=3,f32}"},
		{x.MatMul(counting(d.Of(4), head.Of(5))), "{batch=2,seq=3,head=5,f32}"},
		{x.Take(seq, ids), "{batch=2,key=2,d=4,f32}"},
		{x.Take(seq, ids.Rename(key, batch)), "{batch=2,d=4,f32}"},
		{x.Unsqueeze(-1), "{batch=2,seq=3,d=4,1,f32}"},
		{x.Unsqueeze(seq, head), "{batch=2,head=1,seq=3,d=4,f32}"},
		{x.SplitAxis(d, head.Of(2), feature.Of(tenon.Auto)), "{batch=2,seq=3,head=2,feature=2,f32}"},
		{x.Merge(key, batch, d), "{seq=3,key=8,f32}"},
		{x.Expand(head.Of(0)), "{batch=2,seq=3,d=4,head=0,f32}"},
		{counting(seq.Of(1)).BroadcastTo(x.Shape().WithDType(tenon.I8)), "{batch=2,seq=3,d=4,f32}"},
		{x.Reshape(6, 4), "{6,4,f32}"},
		{x.Add(sharded).Permute().Sum(d), "{seq=3!,batch=2,f32}"},
	} {
		if got := c.result.Shape().String(); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestAmbiguousAlignmentIsAnError(t *testing.T) {
	x, plain := counting(seq.Of(2), d.Of(2)), tenon.Ones(tenon.F32, 2, 2)
	seqFirst, seqLast, keyFirst := plain.Rename(0, seq), plain.Rename(1, seq), plain.Rename(0, key)
	combinations := map[string]func(a, b tenon.Tensor) tenon.Tensor{
		"Add":    tenon.Tensor.Add,
		"Less":   tenon.Tensor.Less,
		"Clamp":  func(a, b tenon.Tensor) tenon.Tensor { return a.Clamp(a, b) },
		"Where":  func(a, b tenon.Tensor) tenon.Tensor { return tenon.Where(a.IsNaN(), b, b) },
		"Concat": func(a, b tenon.Tensor) tenon.Tensor { return tenon.Concat(-1, a, b) },
	}
	for _, c := range []struct {
		a, b  tenon.Tensor
		cause string
	}{
		{counting(seq.Of(2)), counting(key.Of(2)), "use Expand"},
		{x, x.Rename(seq, key), "use Expand"},
		{x, plain, "fully named"},
		{seqFirst, x, "fully named"},
		{seqFirst, keyFirst, "meets axis"},
		{seqFirst, seqLast, "twice"},
		{x, counting(d.Of(2), seq.Of(3)), "axis seq has size 2"},
	} {
		for op, combine := range combinations {
			expectError(t, combine(c.a, c.b).Err(), tenon.ErrShape, op, c.cause)
		}
	}
	for _, twice := range []tenon.Tensor{plain.Named(seq, seq), x.Rename(d, seq), x.Expand(d.Of(1)), x.Unsqueeze(0, d)} {
		expectError(t, twice.Err(), tenon.ErrShape, "twice")
	}
}

func TestValuesAlignByName(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		// Square, so that alignment by position would also succeed.
		x := counting(seq.Of(2), d.Of(2))
		expectValues(t, x.Sub(x.Permute()), 0, 0, 0, 0)
		expectValues(t, x.Add(vector(10, 20).Named(seq)), 10, 11, 22, 23)
		expectValues(t, vector(10, 20).Named(d).Add(x), 10, 21, 12, 23)
		expectValues(t, tenon.Where(vector(1, 0).Named(seq).Cast(tenon.Bool), x, x.Const(9)), 0, 1, 9, 9)
		expectValues(t, tenon.Concat(seq, x, x.Permute()), 0, 1, 2, 3, 0, 1, 2, 3)
	})
}
