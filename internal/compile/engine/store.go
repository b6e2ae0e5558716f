package engine

import (
	"context"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// A lazy evaluation stores two kinds of value that nobody asked for, so that a loop's cost stays linear.

// smallValue is a size that is always worth storing.
const smallValue = 1 << 20

// largestStored keeps a value that exists only inside a fused loop from being written out.
func largestStored(s *ir.Snapshot) int {
	largest := smallValue
	for i := range s.Entries {
		if s.Entries[i].Buffer != nil {
			largest = max(largest, s.Entries[i].Bytes())
		}
	}
	return largest
}

// repeatedWork returns the latest nodes that an earlier evaluation also computed. Storing
// them keeps a loop that reads only a summary of its state from redoing every earlier step.
// It also returns all the results of a branch, a loop or a callback, of which each would otherwise run it again.
func repeatedWork(s *ir.Snapshot) (positions []int) {
	if !slices.ContainsFunc(s.Entries, mayBeStored) {
		return nil
	}
	largest := largestStored(s)
	wanted := make([]bool, len(s.Entries))
	for _, position := range s.Outputs {
		wanted[position] = true
	}
	isOutput := lists.Clone(wanted)
	var tuples []int
	for i, entry := range slices.Backward(s.Entries) {
		switch {
		case !wanted[i] || len(entry.Inputs) == 0:
		case isStoredWhole(entry.Node):
			tuples = append(tuples, i)
		case !isOutput[i] && entry.Cell().ComputedBefore() && worthStoring(s, &entry, largest):
			positions = append(positions, i)
		default:
			for _, input := range entry.Inputs {
				wanted[input] = true
			}
		}
	}
	for _, position := range s.AllResults(tuples) {
		if position >= len(isOutput) || !isOutput[position] {
			positions = append(positions, position)
		}
	}
	return positions
}

func mayBeStored(entry ir.Entry) bool {
	return len(entry.Inputs) > 0 && (entry.Cell().ComputedBefore() || isStoredWhole(entry.Node))
}

func isStoredWhole(n *ir.Node) bool { return n.Op.IsControl() || n.Op == ir.Callback || n.HasEffects() }

func worthStoring(s *ir.Snapshot, entry *ir.Entry, largest int) bool {
	cheap := entry.Op.Class() == ir.View || slices.Contains([]ir.Op{ir.Cast, ir.CheckIndex, ir.Dequantize}, entry.Op)
	withItsTuple := entry.Op == ir.Result && isStoredWhole(s.Entries[entry.Inputs[0]].Node)
	return !cheap && !withItsTuple && !entry.IsTuple() && entry.Bytes() <= largest
}

const (
	mostPlannedWhole = lazyBytesKept / bytesPerNode / 4 // entries
	// checkpointSpacing is a multiple of every loop length up to 8, so that the pieces share a plan.
	checkpointSpacing = 840
)

// checkpoints returns nodes along the longest path of a very large snapshot, the
// earliest first. Planning costs far more than running a small step, in time and memory.
func checkpoints(s *ir.Snapshot) (stops []*ir.Node) {
	if len(s.Entries) <= mostPlannedWhole {
		return nil
	}
	depths := make([]int, len(s.Entries))
	deepest := func(positions []int) int {
		return slices.MaxFunc(positions, func(a, b int) int { return depths[a] - depths[b] })
	}
	for i, entry := range s.Entries {
		if len(entry.Inputs) > 0 {
			depths[i] = depths[deepest(entry.Inputs)] + 1
		}
	}
	largest, last := largestStored(s), deepest(s.Outputs)
	for i := last; depths[i] > 0; i = deepest(s.Entries[i].Inputs) {
		if depths[last]-depths[i] >= checkpointSpacing && !s.Entries[i].IsTuple() && s.Entries[i].Bytes() <= largest {
			stops, last = append(stops, s.Entries[i].Node), i
		}
	}
	slices.Reverse(stops)
	return stops
}

// evalInTurn lets go of each node once it is evaluated, so that its value dies with the next.
func evalInTurn(ctx context.Context, nodes []*ir.Node, o Options) error {
	for i := range nodes {
		if err := Eval(ctx, nodes[i:i+1], o); err != nil {
			return err
		}
		nodes[i] = nil
	}
	return nil
}
