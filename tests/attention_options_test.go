package tenon_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/tenontest"
)

// sequence is the queries, keys and values of one head of one sequence, a row for each.
type sequence struct {
	q, k, v [][]float32
	start   int
}

const headWidth = 8

// attendByDefinition returns a sequence's results, one after another.
func attendByDefinition(s sequence, o tenon.AttentionOptions) (results []float32) {
	for i, q := range s.q {
		var sums [headWidth]float64
		total := 0.0
		for j, k := range s.k {
			behind := s.start + i - j
			if o.Causal && behind < 0 || o.Window > 0 && max(behind, -behind) >= o.Window {
				continue
			}
			score := 0.0
			for c := range q {
				score += float64(q[c]) * float64(k[c]) / math.Sqrt(headWidth)
			}
			if o.Softcap != 0 {
				score = o.Softcap * math.Tanh(score/o.Softcap)
			}
			total += math.Exp(score)
			for c, value := range s.v[j] {
				sums[c] += math.Exp(score) * float64(value)
			}
		}
		for _, sum := range sums {
			results = append(results, float32(sum/max(total, math.SmallestNonzeroFloat64)))
		}
	}
	return results
}

// randomRows returns eighths, which F16 and BF16 hold exactly.
func randomRows(random *rand.Rand, count int) [][]float32 {
	rows := make([][]float32, count)
	for i := range rows {
		for range headWidth {
			rows[i] = append(rows[i], float32(random.IntN(33)-16)/8)
		}
	}
	return rows
}

func nanRows(count int) [][]float32 {
	return slices.Repeat([][]float32{slices.Repeat([]float32{float32(math.NaN())}, headWidth)}, count)
}

func tensorOfRows(rows [][]float32, sizes ...int) tenon.Tensor {
	return tenon.FromSlice(slices.Concat(rows...), append(sizes, headWidth)...)
}

// attentionLayout lays sequences out for one call. Every row that no sequence owns is NaN.
type attentionLayout struct{ packed, paged bool }

func (l attentionLayout) check(t *testing.T, random *rand.Rand) {
	pick := func(choices ...int) int { return choices[random.IntN(len(choices))] }
	o := tenon.AttentionOptions{
		Causal: pick(0, 1) == 1, Window: pick(0, 0, 1, 5, 70, math.MaxInt), Softcap: float64(pick(0, 0, 2)),
	}
	count, pageSize, queries := pick(1, 2, 5), pick(1, 7, 16, 200), pick(1, 1, 3, 40)
	entries := (pick(3, 40, 300) + pageSize - 1) / pageSize
	room := entries * pageSize
	hasStart := (o.Causal || o.Window > 0) && pick(0, 1) == 1

	table := random.Perm(count*entries + 1)[1:]
	poolK, poolV := nanRows(count*room+pageSize), nanRows(count*room+pageSize)
	var q, k, v [][]float32
	var lengths, keyLengths, starts []int
	var want []float32
	for i := range count {
		keys := pick(0, room, random.IntN(room), random.IntN(room))
		s := sequence{k: randomRows(random, keys), v: randomRows(random, keys), start: room - queries}
		if l.packed {
			queries = pick(0, 1, 1, 3, 20, 70)
			s.start = keys - queries
		}
		if hasStart {
			s.start = random.IntN(keys+10) - 5
		}
		s.q = randomRows(random, queries)
		want = append(want, attendByDefinition(s, o)...)
		lengths, keyLengths, starts = append(lengths, queries), append(keyLengths, keys), append(starts, s.start)
		q, k, v = append(q, s.q...), append(k, s.k...), append(v, s.v...)
		if !l.packed {
			k, v = append(k, nanRows(room-keys)...), append(v, nanRows(room-keys)...)
		}
		for j := range keys {
			slot := table[i*entries+j/pageSize]*pageSize + j%pageSize
			poolK[slot], poolV[slot] = s.k[j], s.v[j]
		}
	}

	o.KeyLength = tenon.FromSlice(keyLengths)
	if hasStart {
		o.QueryStart = tenon.FromSlice(starts)
	}
	querySizes, keySizes := []int{count, queries}, []int{count, room}
	if l.packed {
		spare := pick(0, 3)
		q, k, v = append(q, nanRows(spare)...), append(k, nanRows(spare)...), append(v, nanRows(spare)...)
		want = append(want, make([]float32, spare*headWidth)...)
		querySizes, keySizes = []int{len(q)}, []int{len(k)}
		o.Lengths = tenon.FromSlice(lengths).Cast(tenon.I32)
	}
	if l.paged {
		k, v = poolK, poolV
		keySizes = []int{len(k) / pageSize, pageSize}
		o.Pages = tenon.FromSlice(table, count, entries).Cast(tenon.I32)
	}
	stored := []tenon.DType{tenon.F32, tenon.F16, tenon.BF16}[random.IntN(3)]
	cache := []tenon.Tensor{tensorOfRows(k, keySizes...).Cast(stored), tensorOfRows(v, keySizes...).Cast(stored)}
	mustSucceed(t, tenon.Eval(t.Context(), cache))
	got := tenon.Attention(tensorOfRows(q, querySizes...), cache[0].Cast(tenon.F32), cache[1].Cast(tenon.F32),
		-2, -2, -1, o)
	if !tenontest.Close(t, got, tenon.FromSlice(want, append(querySizes, headWidth)...)) {
		t.Fatalf("%v in pages of %d, lengths %v, keys %v, starts %v, %+v",
			stored, pageSize, lengths, keyLengths, starts, o)
	}
}

func TestAttentionsOptionsFollowTheirDefinition(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		for _, l := range []attentionLayout{{}, {packed: true}, {paged: true}, {packed: true, paged: true}} {
			t.Run(fmt.Sprintf("%+v", l), func(t *testing.T) {
				for seed := range uint64(60) {
					enginetest.GuardPages(t, seed%4 != 0, func() { l.check(t, rand.New(rand.NewPCG(seed, 1))) })
				}
			})
		}
	})
}

func TestPagesAreFoundByName(t *testing.T) {
	batch, group, head, page := tenon.Name("batch"), tenon.Name("group"), tenon.Name("head"), tenon.Name("page")
	query, key, channel := tenon.Name("query"), tenon.Name("key"), tenon.Name("chan")
	q := counting(batch.Of(2), query.Of(3), group.Of(2), head.Of(3), channel.Of(8)).Sin()
	k := counting(group.Of(2), page.Of(5), key.Of(4), channel.Of(8)).Cos()
	v := counting(page.Of(5), key.Of(4), group.Of(2), channel.Of(8)).Sin()
	table := tenon.FromSlice([]int32{4, 1, 0, 1, 2, -1}, 3, 2).Named(page, batch)
	o := tenon.AttentionOptions{Causal: true, Bias: counting(key.Of(12)).Cos()}

	entry := tenon.Name("entry")
	taken := func(pool tenon.Tensor) tenon.Tensor {
		return pool.Take(page, table.Rename(page, entry)).Merge(key, entry, key)
	}
	want := tenon.Attention(q, taken(k), taken(v), query, key, channel, o)
	o.Pages, o.PageAxis = table, page
	tenontest.Close(t, tenon.Attention(q, k, v, query, key, channel, o), want)
}

func TestPagesAreNotCopied(t *testing.T) {
	const pages, pageSize, width = 64, 16, 32
	pool := tenon.FromSlice(make([]float32, pages*pageSize*width), pages, pageSize, width).Cast(tenon.F16)
	table := tenon.FromSlice(make([]int32, pages))
	mustSucceed(t, tenon.Eval(t.Context(), pool))
	for _, queries := range []int{1, 20} {
		e, err := tenon.Explain(tenon.Attention(tenon.Ones(tenon.F32, queries, width),
			pool.Cast(tenon.F32), pool.Cast(tenon.F32), -2, -2, -1, tenon.AttentionOptions{Pages: table}))
		mustSucceed(t, err)
		if e.ArenaBytes >= pages*pageSize*width {
			t.Error(e)
		}
	}
}

func TestSequencesThatDecodeInAPackedBatchHaveTheirOwnKernel(t *testing.T) {
	q, pool := counting(tenon.Unnamed.Of(20), tenon.Unnamed.Of(8)), tenon.FromSlice(make([]float32, 2*32*8), 2, 32, 8)
	e, err := tenon.Explain(tenon.Attention(q, pool, pool, -2, -2, -1, tenon.AttentionOptions{
		Lengths: tenon.FromSlice([]int32{1, 19}), Pages: tenon.FromSlice([]int32{1, 0}, 2, 1),
	}))
	mustSucceed(t, err)
	if e.Backend != "portable" && !strings.Contains(fmt.Sprint(e.Kernels), "lone queries apart") {
		t.Error(e)
	}
}

func TestAttentionOfNoSequencesOrPagesIsZero(t *testing.T) {
	x, pool, none := tenon.Ones(tenon.F32, 3, 2), tenon.Ones(tenon.F32, 2, 4, 2), tenon.Zeros(tenon.I32, 0)
	latest, earliest := tenon.Scalar(int64(math.MaxInt64)), tenon.Scalar(int64(math.MinInt64))
	for _, y := range []tenon.Tensor{
		tenon.Attention(x, x, x, 0, 0, 1, tenon.AttentionOptions{Lengths: none}),
		tenon.Attention(x, pool, pool, -2, -2, -1, tenon.AttentionOptions{Pages: none}),
		tenon.Attention(x, pool, pool, -2, -2, -1, tenon.AttentionOptions{Pages: none.Reshape(0, 2), Lengths: none}),
		tenon.Attention(x, x, x, 0, 0, 1, tenon.AttentionOptions{Window: 9, QueryStart: latest}),
		tenon.Attention(x, x, x, 0, 0, 1, tenon.AttentionOptions{Window: 9, QueryStart: earliest}),
	} {
		expectValues(t, y, 0, 0, 0, 0, 0, 0)
	}
}

func TestBadOptionsOfAttentionAreErrors(t *testing.T) {
	type options = tenon.AttentionOptions
	ints := func(values ...int32) tenon.Tensor { return tenon.FromSlice(values) }
	table := ints(0, 1, 2, 0).Reshape(2, 2)
	cases := []struct {
		options options
		kind    error
		says    string
	}{
		{options{Window: -1}, tenon.ErrValue, "Window"},
		{options{Softcap: -1}, tenon.ErrValue, "Softcap"},
		{options{Softcap: math.NaN()}, tenon.ErrValue, "Softcap"},
		{options{Softcap: math.Inf(1)}, tenon.ErrValue, "Softcap"},
		{options{PageAxis: 1}, tenon.ErrValue, "needs Pages"},
		{options{Lengths: table}, tenon.ErrShape, "rank 1"},
		{options{Lengths: vector(1)}, tenon.ErrDType, "integers"},
		{options{Lengths: ints(2, -1)}, tenon.ErrIndex, "Lengths, with 6 queries"},
		{options{Lengths: ints(4, 3)}, tenon.ErrIndex, "the sum of Lengths, with 6 queries"},
		{options{Lengths: ints(3, 3), KeyLength: ints(4, 3)}, tenon.ErrIndex, "the sum of KeyLength, with 6 keys"},
		{options{Lengths: ints(3, 3), KeyLength: ints(1, 1, 1)}, tenon.ErrShape, "KeyLength must have one number"},
		{options{Pages: ints(0, 3)}, tenon.ErrIndex, "index 3"},
		{options{Pages: ints(-4)}, tenon.ErrIndex, "index -4"},
		{options{Pages: vector(0)}, tenon.ErrDType, "integers"},
		{options{Pages: tenon.Scalar(0)}, tenon.ErrShape, "lists pages"},
		{options{Pages: table}, tenon.ErrShape, ""},
		{options{Pages: ints(0), PageAxis: 1}, tenon.ErrShape, "PageAxis"},
		{options{Pages: ints(0, 1), KeyLength: tenon.Scalar(9)}, tenon.ErrIndex, "KeyLength, with 8 keys"},
		{options{Pages: table, Lengths: ints(6)}, tenon.ErrShape, "one row for each"},
		{options{Pages: table, Lengths: ints(3, 3), KeyLength: ints(9, 0)}, tenon.ErrIndex, "KeyLength, with 8 keys"},
		{options{Pages: table, Lengths: ints(3, 3), Bias: vector(0)}, tenon.ErrValue, "Bias"},
	}
	enginetest.EachBackend(t, func(t *testing.T) {
		for _, c := range cases {
			q, k := tenon.Ones(tenon.F32, 6, 8), tenon.Ones(tenon.F32, 6, 8)
			if c.options.Pages != (tenon.Tensor{}) {
				k = tenon.Ones(tenon.F32, 3, 4, 8)
			}
			expectError(t, tenon.Eval(t.Context(), tenon.Attention(q, k, k, -2, -2, -1, c.options)), c.kind, c.says)
		}
	})
}
