// Package forest evaluates ensembles of decision trees.
//
// A row's features become integer keys in the same order, and every kind of split becomes "is the key greater?".
// A step down a tree is then two loads and an addition, with no branch, and eight walks go in step.
package forest

import (
	"fmt"
	"math"
	"slices"
)

// Mode is the test of a split, numbered as by ONNX's TreeEnsemble.
type Mode uint8

const (
	LessEqual Mode = iota
	Less
	GreaterEqual
	Greater
	Equal
	NotEqual
	Member
	Leaf
)

// Node is a split or a leaf.
type Node struct {
	Mode        Mode
	MissingTrue bool // NaN takes the true branch
	Feature     int
	Threshold   float64
	True, False int // among the ensemble's nodes
}

// Vote is what a leaf gives to one target.
type Vote struct {
	Leaf, Target int
	Weight       float64
}

// Aggregate is how the votes for a target combine. A target that gets none is 0.
type Aggregate uint8

const (
	Average Aggregate = iota
	Sum
	Min
	Max
)

func (a Aggregate) adds() bool { return a == Average || a == Sum }

// Ensemble is trees as a file describes them. Branches may share a subtree.
type Ensemble struct {
	Nodes     []Node
	Roots     []int
	Votes     []Vote
	Members   map[int][]float64 // for each node whose mode is Member
	Targets   int
	Aggregate Aggregate
	Base      []float64 // nil, or what is added to each target

	starts []int // of each node's votes, and then their end
}

// sortVotes puts those of each leaf together.
func (e *Ensemble) sortVotes() {
	byLeaf := func(a, b Vote) int { return a.Leaf - b.Leaf }
	if !slices.IsSortedFunc(e.Votes, byLeaf) {
		slices.SortStableFunc(e.Votes, byLeaf)
	}
	e.starts = make([]int, len(e.Nodes)+1)
	for _, vote := range e.Votes {
		e.starts[vote.Leaf+1]++
	}
	for i := range e.Nodes {
		e.starts[i+1] += e.starts[i]
	}
}

func (e *Ensemble) votesOf(leaf int) []Vote { return e.Votes[e.starts[leaf]:e.starts[leaf+1]] }

// mostFeatures keeps the offset of a key within 32 bits, however many features the splits use.
const mostFeatures = 1 << 25

// Check finds what would make a walk go astray, and must come after any change.
// It returns the number of features that a row needs.
func (e *Ensemble) Check() (features int, err error) {
	for _, vote := range e.Votes {
		if vote.Target < 0 || vote.Target >= e.Targets {
			return 0, fmt.Errorf("a leaf votes for target or class %d, but there are %d", vote.Target, e.Targets)
		}
	}
	e.sortVotes()
	for i, n := range e.Nodes {
		if n.Mode == Leaf {
			continue
		}
		if n.Feature < 0 || n.Feature >= mostFeatures {
			return 0, fmt.Errorf("node %d splits on feature %d, not one from 0 to %d", i, n.Feature, mostFeatures-1)
		}
		features = max(features, n.Feature+1)
	}
	visits := make([]visit, len(e.Nodes))
	for tree, root := range e.Roots {
		if err := e.checkBelow(root, 0, visits); err != nil {
			return 0, fmt.Errorf("tree %d: %w", tree, err)
		}
	}
	return features, nil
}

type visit uint8

const (
	unvisited visit = iota
	onPath
	visited
)

// mostDepth bounds the stack. A chain of categories is the deepest that converters write.
const mostDepth = 1 << 16

func (e *Ensemble) checkBelow(i, depth int, visits []visit) error {
	switch {
	case i < 0 || i >= len(e.Nodes):
		return fmt.Errorf("it leads to node %d, which is not there", i)
	case visits[i] == onPath:
		return fmt.Errorf("it has a cycle through node %d", i)
	case depth > mostDepth:
		return fmt.Errorf("it is deeper than the limit of %d", mostDepth)
	case visits[i] == visited || e.Nodes[i].Mode == Leaf:
		return nil
	}
	visits[i] = onPath
	for _, child := range []int{e.Nodes[i].True, e.Nodes[i].False} {
		if err := e.checkBelow(child, depth+1, visits); err != nil {
			return err
		}
	}
	visits[i] = visited
	return nil
}

// AlwaysVoted reports, for each target, whether some tree votes for it at every leaf.
func (e *Ensemble) AlwaysVoted() []bool {
	always := make([]bool, e.Targets)
	seenIn := make([]int, len(e.Nodes)) // the last tree, counted from 1, that reached each node
	for tree, root := range e.Roots {
		leaves, counts := 0, map[int]int{}
		for pending := []int{root}; len(pending) > 0; {
			i := pending[len(pending)-1]
			pending = pending[:len(pending)-1]
			switch before := seenIn[i]; {
			case before == tree+1:
			case before != 0: // it is shared with another tree, which is too rare to follow
				leaves = math.MinInt
			case e.Nodes[i].Mode != Leaf:
				pending = append(pending, e.Nodes[i].True, e.Nodes[i].False)
			default:
				leaves++
				for _, vote := range e.votesOf(i) {
					counts[vote.Target]++
				}
			}
			seenIn[i] = tree + 1
		}
		for target, count := range counts {
			always[target] = always[target] || count == leaves
		}
	}
	return always
}
