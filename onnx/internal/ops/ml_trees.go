package ops

import (
	"math"
	"slices"
	"sync"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx/internal/forest"
)

// mostTargets bounds what a number in an attribute can make the loader allocate.
const mostTargets = 1 << 24

func (a *attributes) targets(name string, otherwise int) int {
	count := a.count(name, otherwise)
	if count > mostTargets {
		fail("the attribute %s is %d, and the limit is %d", name, count, mostTargets)
	}
	return count
}

// numbers reads a list that may instead be a tensor, which can hold F64.
func (a *attributes) numbers(name string) []float64 {
	if a.has(name + "_as_tensor") {
		if len(a.floats(name)) > 0 {
			fail("it has both %s and %[1]s_as_tensor", name)
		}
		return a.tensorOfFloats(name + "_as_tensor")
	}
	return a.floats(name)
}

func (a *attributes) tensorOfFloats(name string) []float64 {
	return must(tenon.Data[float64](a.tensor(name)))
}

// sized checks that an attribute has an element for each of something.
func sized[T any](list []T, name string, count int) []T {
	if len(list) != count {
		fail("the attribute %s has %d elements, not %d", name, len(list), count)
	}
	return list
}

func (a *attributes) intsFor(name string, count int) []int { return sized(a.ints(name), name, count) }

func (a *attributes) missingTracksTrue(count int) []int {
	const name = "nodes_missing_value_tracks_true"
	if list := a.ints(name); len(list) > 0 {
		return sized(list, name, count)
	}
	return make([]int, count)
}

var splitModes = []string{
	forest.LessEqual: "BRANCH_LEQ", forest.Less: "BRANCH_LT", forest.GreaterEqual: "BRANCH_GTE",
	forest.Greater: "BRANCH_GT", forest.Equal: "BRANCH_EQ", forest.NotEqual: "BRANCH_NEQ",
}

func splitMode(name string) forest.Mode {
	if name == "LEAF" {
		return forest.Leaf
	}
	mode := slices.Index(splitModes, name)
	if mode < 0 {
		fail("a node has the mode %q, not LEAF or one of %q", name, splitModes)
	}
	return forest.Mode(mode)
}

// ensembleByIDs reads the trees of the older operators, whose nodes name each other by a tree's id and their own.
// The attributes of the votes start with prefix. A tree's first node is its root.
func (a *attributes) ensembleByIDs(prefix string, targets int) *forest.Ensemble {
	a.ignore("nodes_hitrates", "nodes_hitrates_as_tensor")
	trees := a.require("nodes_treeids").ints("nodes_treeids")
	count := len(trees)
	ids, features := a.intsFor("nodes_nodeids", count), a.intsFor("nodes_featureids", count)
	yes, no := a.intsFor("nodes_truenodeids", count), a.intsFor("nodes_falsenodeids", count)
	modes, missing := sized(a.strings("nodes_modes"), "nodes_modes", count), a.missingTracksTrue(count)
	thresholds := sized(a.numbers("nodes_values"), "nodes_values", count)

	e := &forest.Ensemble{Nodes: make([]forest.Node, count), Targets: targets, Aggregate: forest.Sum}
	places := map[int]map[int]int{}
	for i, tree := range trees {
		if places[tree] == nil {
			places[tree], e.Roots = map[int]int{}, append(e.Roots, i)
		}
		if _, taken := places[tree][ids[i]]; taken {
			fail("tree %d has node %d twice", tree, ids[i])
		}
		places[tree][ids[i]] = i
	}
	find := func(tree, id int) int {
		i, ok := places[tree][id]
		if !ok {
			fail("tree %d refers to node %d, which is not there", tree, id)
		}
		return i
	}
	for i, tree := range trees {
		n := &e.Nodes[i]
		*n = forest.Node{Mode: splitMode(modes[i]), MissingTrue: missing[i] != 0, Feature: features[i]}
		if n.Mode != forest.Leaf {
			n.Threshold, n.True, n.False = thresholds[i], find(tree, yes[i]), find(tree, no[i])
		}
	}

	voters := a.ints(prefix + "treeids")
	leaves, votedFor := a.intsFor(prefix+"nodeids", len(voters)), a.intsFor(prefix+"ids", len(voters))
	hasVote := make([]bool, count)
	for i, weight := range sized(a.numbers(prefix+"weights"), prefix+"weights", len(voters)) {
		// Converters rely on ONNX Runtime to ignore the weights of splits, and a leaf's later ones for a single target.
		leaf := find(voters[i], leaves[i])
		if e.Nodes[leaf].Mode == forest.Leaf && (targets > 1 || !hasVote[leaf]) {
			e.Votes = append(e.Votes, forest.Vote{Leaf: leaf, Target: votedFor[i], Weight: weight})
			hasVote[leaf] = true
		}
	}
	return e
}

// predictor returns a function from rows to their scores, in F64 if the rows or the thresholds are and else in F32.
func predictor(name string, e *forest.Ensemble) func(rows tensor) tensor {
	features := must(e.Check())
	needsF64 := func(v float64) bool { return float64(float32(v)) != v && !math.IsNaN(v) }
	isWide := slices.ContainsFunc(e.Nodes, func(n forest.Node) bool { return needsF64(n.Threshold) })
	for _, members := range e.Members {
		isWide = isWide || slices.ContainsFunc(members, needsF64)
	}
	narrow := sync.OnceValue(func() *tenon.Operation { return treeOperation[float32, uint32](name, e) })
	wide := sync.OnceValue(func() *tenon.Operation { return treeOperation[float64, uint64](name, e) })
	return func(rows tensor) tensor {
		if rows.Size(1) < features {
			fail("%w: the trees use %d features, and the input is %v", tenon.ErrShape, features, rows.Shape())
		}
		operation, dt := narrow, tenon.F32
		if isWide || rows.DType() == tenon.F64 {
			operation, dt = wide, tenon.F64
		}
		return operation().Apply([]tensor{rows.Cast(dt)}, rowsLike(rows, dt, e.Targets))[0]
	}
}

func treeOperation[T float32 | float64, K uint32 | uint64](name string, e *forest.Ensemble) *tenon.Operation {
	f, targets := forest.Compile[T, K](e), e.Targets
	return tenon.NewOperation(name, func(call *tenon.Invocation) error {
		features, scores := call.Args[0].Data.([]T), call.Results[0].Data.([]T)
		rows, width := call.Args[0].Sizes[0], call.Args[0].Sizes[1]
		each := f.RowsInTask(rows)
		if rows <= each {
			f.Predict(scores, features, width)
			return nil
		}
		return call.Parallel(ceilDiv(rows, each), func(task int) {
			first, end := task*each, min((task+1)*each, rows)
			f.Predict(scores[first*targets:end*targets], features[first*width:], width)
		})
	})
}

func treeEnsembleRegressor(a *attributes) function {
	e := a.ensembleByIDs("target_", a.targets("n_targets", 0))
	e.Aggregate = map[string]forest.Aggregate{
		"SUM": forest.Sum, "AVERAGE": forest.Average, "MIN": forest.Min, "MAX": forest.Max,
	}[a.choice("aggregate_function", "SUM", "AVERAGE", "MIN", "MAX")]
	if base := a.numbers("base_values"); len(base) > 0 {
		e.Base = sized(base, "base_values", e.Targets)
	}
	predict, transform := predictor(a.node.op, e), a.postTransform()
	return func(c *call) tensor { return transform.ofTargets(predict(c.rows(0))).Cast(tenon.F32) }
}

func treeEnsembleClassifier(a *attributes) function {
	labels := a.classLabels("classlabels_int64s")
	e, base := a.ensembleByIDs("class_", labels.count), a.numbers("base_values")
	must(e.Check())
	if labels.count <= 2 {
		return binaryTrees(a, e, base, labels)
	}
	classes := labels.count
	if len(base) > classes {
		fail("the attribute base_values has %d elements for %d classes", len(base), classes)
	}
	// A class that gets neither a vote nor a base value cannot win, so if that can happen the votes are counted.
	isCounted := slices.Contains(e.AlwaysVoted()[len(base):], false)
	if isCounted {
		e.Targets *= 2
		for _, vote := range e.Votes {
			e.Votes = append(e.Votes, forest.Vote{Leaf: vote.Leaf, Target: classes + vote.Target, Weight: 1})
		}
	}
	e.Base = make([]float64, e.Targets)
	for class, value := range base {
		e.Base[class] = value
		if isCounted {
			e.Base[classes+class] = 1
		}
	}
	predict, transform := predictor(a.node.op, e), a.postTransform()
	return func(c *call) tensor {
		both := predict(c.rows(0))
		scores := both.Slice(1, 0, classes)
		candidates := scores
		if isCounted {
			isVoted := both.Slice(1, classes, 2*classes).Greater(both.Const(0))
			candidates = tenon.Where(isVoted, scores, scores.Const(math.Inf(-1)))
		}
		c.set(1, transform.apply(scores).Cast(tenon.F32))
		return c.setValue(0, labels.at(candidates.ArgMax(1)))
	}
}

// binaryTrees follows ONNX Runtime, since ONNX does not say what the votes of two classes mean.
func binaryTrees(a *attributes, e *forest.Ensemble, base []float64, labels list) function {
	var isVoted [2]bool
	arePositive := true
	for _, vote := range e.Votes {
		isVoted[vote.Target], arePositive = true, arePositive && vote.Weight >= 0
	}
	if len(base) > 2 {
		fail("the attribute base_values has %d elements for %d classes", len(base), labels.count)
	}
	// The usual file votes for class 0 alone, with the score of class 1: a probability, or else a margin.
	hasOneScore := !isVoted[1] && len(base) < 2
	isProbability := arePositive && isVoted[0] != isVoted[1]
	e.Targets = 2
	if hasOneScore {
		e.Targets = 1
	}
	e.Base = append(base, 0, 0)[:e.Targets]
	mirrors := isVoted[1] && len(base) == 2
	if mirrors {
		e.Base[0] = e.Base[1]
	}
	if !hasOneScore && !mirrors {
		e.Base[0], e.Base[1] = e.Base[0]*float64(intOf(isVoted[0])), 0
	}
	predict, transform := predictor(a.node.op, e), a.postTransform()
	return func(c *call) tensor {
		scores := predict(c.rows(0))
		positive, threshold := scores.Slice(1, 0, 1), 0.0
		switch {
		case labels.count == 1:
			scores = transform.ofTargets(positive)
		case hasOneScore:
			scores = transform.ofBinary(positive, isProbability)
		case mirrors:
			negative := positive.MulScalar(-float64(intOf(isVoted[0])))
			scores = transform.apply(tenon.Concat(1, negative, positive))
		case isVoted[1]:
			positive, scores = scores.Slice(1, 1, 2), transform.apply(scores)
		default:
			scores = transform.apply(scores)
		}
		if isProbability {
			threshold = 0.5
		}
		c.set(1, scores.Cast(tenon.F32))
		return c.setValue(0, labels.either(positive.Squeeze(1).Greater(positive.Const(threshold))))
	}
}

// treeEnsemble is the operator of opset 5, whose nodes name each other by position. The leaves come after the splits.
func treeEnsemble(a *attributes) function {
	a.ignore("nodes_hitrates")
	e := &forest.Ensemble{Roots: a.require("tree_roots").ints("tree_roots"), Members: map[int][]float64{}}
	features, thresholds := a.ints("nodes_featureids"), a.tensorOfFloats("nodes_splits")
	splits := len(features)
	sized(thresholds, "nodes_splits", splits)
	modes, missing := sized(readInts(a.tensor("nodes_modes")), "nodes_modes", splits), a.missingTracksTrue(splits)
	targets := a.ints("leaf_targetids")
	branches := func(side string) []int {
		ids := a.intsFor("nodes_"+side+"nodeids", splits)
		for i, isLeaf := range a.intsFor("nodes_"+side+"leafs", splits) {
			kind, first, count := "node", 0, splits
			if isLeaf != 0 {
				kind, first, count = "leaf", splits, len(targets)
			}
			if ids[i] < 0 || ids[i] >= count {
				fail("node %d leads to %s %d, which is not there", i, kind, ids[i])
			}
			ids[i] += first
		}
		return ids
	}
	yes, no := branches("true"), branches("false")
	if slices.ContainsFunc(e.Roots, func(root int) bool { return root < 0 || root >= splits }) {
		fail("the attribute tree_roots names a node that is not among the %d", splits)
	}
	var members []float64
	if a.has("membership_values") {
		members = a.tensorOfFloats("membership_values")
	}
	for i, mode := range modes {
		if mode < 0 || mode > int64(forest.Member) {
			fail("node %d has the mode %d, not one from 0 to %d", i, mode, forest.Member)
		}
		n := forest.Node{Mode: forest.Mode(mode), MissingTrue: missing[i] != 0, Feature: features[i]}
		n.Threshold, n.True, n.False = thresholds[i], yes[i], no[i]
		if n.Mode == forest.Member {
			end := slices.IndexFunc(members, math.IsNaN)
			if end < 0 {
				fail("the attribute membership_values has no set, ended by NaN, for node %d", i)
			}
			e.Members[i], members = members[:end], members[end+1:]
		}
		e.Nodes = append(e.Nodes, n)
	}
	for i, weight := range sized(a.tensorOfFloats("leaf_weights"), "leaf_weights", len(targets)) {
		e.Nodes = append(e.Nodes, forest.Node{Mode: forest.Leaf})
		e.Votes = append(e.Votes, forest.Vote{Leaf: splits + i, Target: targets[i], Weight: weight})
	}
	e.Targets = a.targets("n_targets", 0)
	e.Aggregate = forest.Aggregate(a.numbered("aggregate_function", int(forest.Sum), int(forest.Max)))
	transform := postTransforms[a.numbered("post_transform", 0, len(postTransforms)-1)]
	predict := predictor(a.node.op, e)
	return func(c *call) tensor { return transform.ofTargets(predict(c.rows(0))).Cast(c.in(0).DType()) }
}

// numbered reads a choice from 0 to most.
func (a *attributes) numbered(name string, otherwise, most int) int {
	n := a.int(name, otherwise)
	if n < 0 || n > most {
		fail("the attribute %s is %d, not one from 0 to %d", name, n, most)
	}
	return n
}
