package autodiff

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// A running maximum or minimum is made of runs of one value. Each result's
// gradient is shared by the elements of its run that have attained it so far.

// extremeRuns describes the runs of a running extreme.
type extremeRuns struct {
	axis      int
	backwards bool
	wins      *ir.Node // whether an element attains its result
	continues *ir.Node // 1 where a result is the one before it, or else 0
	winners   *ir.Node // in the run so far
}

func runsOf(x, extreme *ir.Node, axis int, backwards bool) extremeRuns {
	before, ones := previous(extreme, axis, backwards, 0), ir.Like(x, 1)
	wins, continues := attains(x, extreme), where(attains(before, extreme), ones)
	return extremeRuns{axis, backwards, wins, continues, recurrence(continues, where(wins, ones), axis, backwards)}
}

func (r extremeRuns) pull(g *ir.Node) *ir.Node {
	goesOn := previous(r.continues, r.axis, !r.backwards, 0)
	return where(r.wins, recurrence(goesOn, div(g, r.winners), r.axis, !r.backwards))
}

// push is the transpose of pull.
func (r extremeRuns) push(tangent *ir.Node) *ir.Node {
	return div(recurrence(r.continues, where(r.wins, tangent), r.axis, r.backwards), r.winners)
}

func pullRunningExtreme(x, extreme, g *ir.Node, axis int, backwards bool) *ir.Node {
	// Along the last axis a recurrence splits vectors at every level, and two passes of plain Go are quicker.
	last := x.Rank() - 1
	if axis != last || backwards || x.Count() == 0 || x.DType != dtype.F32 && x.DType != dtype.F64 {
		return runsOf(x, extreme, axis, backwards).pull(g)
	}
	ir.Fix(x, last)
	return ir.NewBatchCallback(rowShares, last, []ir.SizedType{{DType: x.DType, Sizes: ir.SizesOf(x)}}, x, extreme, g)[0]
}

// rowShares is extremeRuns.pull along the last axis. It takes x, its running extreme and that one's cotangent.
var rowShares = ir.NewRoutine(nil)

func init() {
	runs := func(args []*ir.Node) extremeRuns { return runsOf(args[0], args[1], args[0].Rank()-1, false) }
	rowShares.Decompose = func(args []*ir.Node) []*ir.Node { return one(runs(args).pull(args[2])) }
	rowShares.Pull = func(args, _, cotangents []*ir.Node) []*ir.Node {
		return []*ir.Node{nil, nil, runs(args).push(cotangents[0])}
	}
	rowShares.RunBatch = shareRows
}

func shareRows(frame any, count int, args, results []ir.Array) error {
	const elementsPerChunk = 16 << 10
	out := results[0]
	rowBytes, perChunk := out.Type.Bytes(), max(elementsPerChunk/out.Dims[0], 1)
	threads := frame.(interface{ Each(int, func(int)) error })
	return threads.Each((count+perChunk-1)/perChunk, func(chunk int) {
		for i := chunk * perChunk; i < min((chunk+1)*perChunk, count); i++ {
			row := func(a ir.Array) []byte { return a.Bytes[i*rowBytes:][:rowBytes] }
			if out.DType == dtype.F32 {
				shareRow[float32](row(out), row(args[0]), row(args[1]), row(args[2]))
			} else {
				shareRow[float64](row(out), row(args[0]), row(args[1]), row(args[2]))
			}
		}
	})
}

func shareRow[T float32 | float64](outBytes, xBytes, extremeBytes, gBytes []byte) {
	out := memory.As[T](outBytes)
	x := memory.As[T](xBytes)[:len(out)]
	extreme := memory.As[T](extremeBytes)[:len(out)]
	g := memory.As[T](gBytes)[:len(out)]
	var end int
	for start := 0; start < len(out); start = end {
		value, winners := extreme[start], 1
		for end = start + 1; end < len(out) && (extreme[end] == value || value != value); end++ {
			if x[end] == value || x[end] != x[end] {
				winners++
			}
		}
		var shares, total float64 // total is of the results since the last winner
		for i := end - 1; i >= start; i-- {
			total += float64(g[i])
			out[i] = 0
			if x[i] == value || x[i] != x[i] {
				shares += total / float64(winners)
				out[i] = T(shares)
				total, winners = 0, winners-1
			}
		}
	}
}
