package ops

import (
	"slices"

	"github.com/tenon-ml/tenon"
)

// ngrams counts the n-grams of a pool in rows of integers, or of the ids of strings.
type ngrams struct {
	trie              map[gramEdge]int // the node that an edge leads to; the root is 0
	grams             []int            // for each node, its n-gram's position in the pool, or absent
	columns           []int            // for each n-gram
	weights           []float64        // nil, or for each n-gram
	shortest, longest int
	mostSkipped       int
	width             int
	onlyPresence      bool
}

type gramEdge struct {
	from int
	item int64
}

func tfIdfVectorizer(a *attributes) function {
	pool, mode := a.listAmong("pool_strings", "pool_int64s"), a.require("mode").choice("mode", "TF", "IDF", "TFIDF")
	g := &ngrams{
		trie: map[gramEdge]int{}, grams: []int{absent}, columns: a.ints("ngram_indexes"), onlyPresence: mode == "IDF",
		shortest: a.count("min_gram_length", 0), longest: a.count("max_gram_length", 0),
		mostSkipped: a.int("max_skip_count", 0),
	}
	if g.shortest > g.longest || g.mostSkipped < 0 {
		fail("it has lengths from %d to %d, and skips up to %d", g.shortest, g.longest, g.mostSkipped)
	}
	if len(g.columns) == 0 || slices.Min(g.columns) < 0 || slices.Max(g.columns) >= mostTargets {
		fail("the attribute ngram_indexes needs indices from 0 to %d", mostTargets-1)
	}
	g.width = slices.Max(g.columns) + 1
	sized(g.columns, "ngram_indexes", g.addPool(readInts(pool.elements), a.ints("ngram_counts")))
	if weights := a.floats("weights"); len(weights) > 0 && mode != "TF" {
		g.weights = sized(weights, "weights", len(g.columns))
	}
	count := tenon.NewOperation(a.node.op, func(call *tenon.Invocation) error {
		items, counts, length := call.Args[0].Data.([]int64), call.Results[0].Data.([]float32), call.Args[0].Sizes[1]
		return call.Parallel(call.Args[0].Sizes[0], func(row int) {
			g.count(counts[row*g.width:][:g.width], items[row*length:][:length])
		})
	})
	return func(c *call) tensor {
		if v := c.value(0); v.kind != pool.kind || v.plain().asTensor().DType().IsFloat() {
			fail("%w: its pool is of %s, and the input holds %s", tenon.ErrDType,
				pool.valueOf(pool.elements).typeName(), v.typeName())
		}
		c.inputs[0] = c.inputs[0].plain()
		rows := c.rows(0).Cast(tenon.I64)
		counts := count.Apply([]tensor{rows}, rowsLike(rows, tenon.F32, g.width))[0]
		if c.in(0).Rank() == 1 {
			return counts.Squeeze(0)
		}
		return counts
	}
}

// addPool takes items in which the n-grams of each length start where starts says. It returns their number.
func (g *ngrams) addPool(items []int64, starts []int) (count int) {
	starts = append(starts, len(items))
	for length := 1; length < len(starts); length++ {
		start, end := starts[length-1], starts[length]
		if start < 0 || end < start || end > len(items) || (end-start)%length != 0 {
			fail("the attribute ngram_counts does not cut the pool into n-grams of length %d", length)
		}
		for gram := range slices.Chunk(items[start:end], length) {
			at := 0
			for _, item := range gram {
				edge := gramEdge{at, item}
				if g.trie[edge] == 0 {
					g.trie[edge], g.grams = len(g.grams), append(g.grams, absent)
				}
				at = g.trie[edge]
			}
			g.grams[at] = count
			count++
		}
	}
	return count
}

func (g *ngrams) count(counts []float32, items []int64) {
	for start, first := range items {
		top := g.trie[gramEdge{0, first}]
		if top == 0 {
			continue
		}
		g.add(counts, top, 1)
		for skipped := 0; skipped <= min(g.mostSkipped, len(items)); skipped++ {
			at, next := top, start+skipped+1
			for length := 2; length <= g.longest && next < len(items) && at != 0; length++ {
				at, next = g.trie[gramEdge{at, items[next]}], next+skipped+1
				g.add(counts, at, length)
			}
		}
	}
}

func (g *ngrams) add(counts []float32, node, length int) {
	if g.grams[node] == absent || length < g.shortest {
		return
	}
	column, weight := g.columns[g.grams[node]], float32(1)
	if g.weights != nil {
		weight = float32(g.weights[g.grams[node]])
	}
	if g.onlyPresence {
		counts[column] = 0
	}
	counts[column] += weight
}
