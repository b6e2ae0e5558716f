package ops

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon"
)

// svmKernel returns a function that gives the kernel of each row of input 0 with each of the vectors.
func (a *attributes) svmKernel(vectors tensor) function {
	kind, parameters := a.choice("kernel_type", "LINEAR", "POLY", "RBF", "SIGMOID"), a.floats("kernel_params")
	if len(parameters) == 0 {
		parameters = []float64{0, 0, 0}
	}
	gamma, coef0, degree := sized(parameters, "kernel_params", 3)[0], parameters[1], parameters[2]
	return func(c *call) tensor {
		x := c.rowsOf(0, vectors.Size(1))
		if kind == "RBF" {
			return squaredDistances(x, vectors).MulScalar(-gamma).Exp()
		}
		products := x.MatMul(vectors.Permute())
		switch kind {
		case "POLY":
			return products.MulScalar(gamma).AddScalar(coef0).PowScalar(degree)
		case "SIGMOID":
			return products.MulScalar(gamma).AddScalar(coef0).Tanh()
		}
		return products
	}
}

// squaredDistances is a matrix product. It is in F64, because the terms cancel for rows far from the origin.
func squaredDistances(x, y tensor) tensor {
	u, v := x.Cast(tenon.F64), y.Cast(tenon.F64)
	distances := u.Mul(u).Sum(1).Unsqueeze(1).Add(v.Mul(v).Sum(1)).Sub(u.MatMul(v.Permute()).MulScalar(2))
	return distances.Maximum(distances.Const(0)).Cast(x.DType())
}

// linearSVM is a model without support vectors, whose kernel counts for nothing.
func (a *attributes) linearSVM(targets int, rho float64) function {
	a.ignore("kernel_type", "kernel_params", "support_vectors")
	return a.linearModel(targets, slices.Repeat([]float64{rho}, targets))
}

func (a *attributes) rho() []float64 {
	rho := a.floats("rho")
	if len(rho) == 0 {
		fail("the attribute rho is missing")
	}
	return rho
}

func svmRegressor(a *attributes) function {
	count, isOneClass, rho, transform := a.int("n_supports", 0), a.flag("one_class"), a.rho()[0], a.postTransform()
	var predict function
	if count > 0 {
		kernel := a.svmKernel(a.matrix("support_vectors", count))
		weights := floatVector(sized(a.floats("coefficients"), "coefficients", count)).Unsqueeze(1)
		predict = func(c *call) tensor { return kernel(c).MatMul(weights).AddScalar(rho) }
	} else {
		predict = a.linearSVM(1, rho)
	}
	return func(c *call) tensor {
		score := predict(c)
		if isOneClass {
			return tenon.Where(score.Greater(score.Const(0)), score.Const(1), score.Const(-1))
		}
		return transform.ofTargets(score)
	}
}

func svmClassifier(a *attributes) function {
	labels, counts, transform := a.classLabels("classlabels_ints"), a.ints("vectors_per_class"), a.postTransform()
	m := &oneVersusOne{classes: labels.count, rho: a.rho(), slopes: a.floats("prob_a")}
	m.offsets = sized(a.floats("prob_b"), "prob_b", len(m.slopes))
	starts := []int{0}
	for _, count := range counts {
		if count < 0 || count > math.MaxInt-last(starts) {
			fail("the attribute vectors_per_class has the count %d", count)
		}
		starts = append(starts, last(starts)+count)
	}
	if last(starts) == 0 {
		return linearSVMClassifier(a, m, labels, transform)
	}
	if m.classes < 2 {
		fail("it has support vectors, but only one class")
	}
	sized(counts, "vectors_per_class", m.classes)
	sized(m.rho, "rho", m.pairs())
	if len(m.slopes) > 0 {
		sized(m.slopes, "prob_a", m.pairs())
	}
	kernel, weights := a.svmKernel(a.matrix("support_vectors", last(starts))), a.matrix("coefficients", m.classes-1)
	if weights.Size(1) != last(starts) {
		fail("the attribute coefficients is for %d vectors, not %d", weights.Size(1), last(starts))
	}
	decide := tenon.NewOperation(a.node.op, m.run)
	return func(c *call) tensor {
		kernels := kernel(c)
		parts := make([]tensor, m.classes)
		for i := range parts {
			first, end := starts[i], starts[i+1]
			parts[i] = kernels.Slice(1, first, end).MatMul(weights.Slice(1, first, end).Permute())
		}
		winners := sizedShape(tenon.I64, kernels.SymbolicSize(0))
		results := decide.Apply([]tensor{tenon.Concat(1, parts...)}, winners, rowsLike(kernels, tenon.F32, m.width()))
		if scores := results[1]; scores.Size(1) == 1 {
			c.set(1, transform.ofBinary(scores, transform != "NONE"))
		} else {
			c.set(1, transform.apply(scores))
		}
		return c.setValue(0, labels.at(results[0]))
	}
}

func linearSVMClassifier(a *attributes, m *oneVersusOne, labels list, transform postTransform) function {
	isNegative := func(v float32) bool { return v < 0 }
	arePositive := !slices.ContainsFunc(a.require("coefficients").unread["coefficients"].Floats, isNegative)
	predict := a.linearSVM(labels.count, m.rho[0])
	return func(c *call) tensor {
		scores := predict(c)
		c.set(1, transform.ofTargets(scores))
		winners := scores.ArgMax(1)
		if labels.count == 2 && len(m.slopes) == 0 {
			// ONNX Runtime takes a high enough score of either class for the second.
			isSecond := scores.Max(1).Greater(scores.Const(0))
			if arePositive {
				isSecond = scores.Max(1).GreaterEqual(scores.Const(0.5))
			}
			winners = tenon.Where(isSecond, winners.Const(1), winners)
		}
		return c.setValue(0, labels.at(winners))
	}
}

// oneVersusOne is libsvm's classifier, which has a decision for each pair of classes.
type oneVersusOne struct {
	classes         int
	rho             []float64
	slopes, offsets []float64 // of Platt's sigmoids, if it gives probabilities
}

func (m *oneVersusOne) pairs() int { return m.classes * (m.classes - 1) / 2 }

// width is the number of scores: probabilities, or else decisions.
func (m *oneVersusOne) width() int {
	if len(m.slopes) > 0 {
		return m.classes
	}
	return m.pairs()
}

// run takes, for each row and class, what that class's vectors add to its decision against each other class.
// It gives the class with the most votes, and the scores.
func (m *oneVersusOne) run(call *tenon.Invocation) error {
	const rowsInTask = 256
	n, width := m.classes, m.width()
	parts := call.Args[0].Data.([]float32)
	winners, scores := call.Results[0].Data.([]int64), call.Results[1].Data.([]float32)
	return call.Parallel(ceilDiv(len(winners), rowsInTask), func(task int) {
		votes, decisions := make([]int, n), make([]float64, m.pairs())
		for row := task * rowsInTask; row < min((task+1)*rowsInTask, len(winners)); row++ {
			m.decide(decisions, votes, parts[row*n*(n-1):])
			winners[row] = int64(slices.Index(votes, slices.Max(votes)))
			results := decisions
			if len(m.slopes) > 0 {
				results = m.probabilities(decisions)
			}
			for i, result := range results {
				scores[row*width+i] = float32(result)
			}
		}
	})
}

func (m *oneVersusOne) decide(decisions []float64, votes []int, parts []float32) {
	clear(votes)
	others, pair := m.classes-1, 0
	for i := range others {
		for j := i + 1; j < m.classes; j++ {
			decisions[pair] = float64(parts[i*others+j-1]) + float64(parts[j*others+i]) + m.rho[pair]
			if decisions[pair] > 0 {
				votes[i]++
			} else {
				votes[j]++
			}
			pair++
		}
	}
}

// probabilities couples those of the pairs, by the second method of Wu, Lin and Weng (2004): it minimises pᵀQp
// over distributions p, a coordinate at a time. It stops where libsvm does, so as to give the same numbers.
func (m *oneVersusOne) probabilities(decisions []float64) []float64 {
	const leastProbability, tolerance, mostSweeps = 1e-7, 0.005, 100
	n, pair := m.classes, 0
	q := make([]float64, n*n)
	for i := range n - 1 {
		for j := i + 1; j < n; j++ {
			wins := 1 / (1 + math.Exp(decisions[pair]*m.slopes[pair]+m.offsets[pair]))
			wins = min(max(wins, leastProbability), 1-leastProbability)
			loses := 1 - wins
			q[i*n+i] += loses * loses
			q[j*n+j] += wins * wins
			q[i*n+j], q[j*n+i] = -wins*loses, -wins*loses
			pair++
		}
	}
	p, gradient := slices.Repeat([]float64{1 / float64(n)}, n), make([]float64, n)
	for range mostSweeps {
		for i := range gradient {
			gradient[i] = dot(q[i*n:][:n], p)
		}
		objective := dot(p, gradient)
		isFar := func(g float64) bool { return math.Abs(g-objective) >= tolerance/float64(n) }
		if !slices.ContainsFunc(gradient, isFar) {
			break
		}
		for i := range n {
			change := (dot(p, gradient) - gradient[i]) / q[i*n+i]
			p[i] += change
			for j := range n {
				gradient[j] = (gradient[j] + change*q[i*n+j]) / (1 + change)
				p[j] /= 1 + change
			}
		}
	}
	if slices.ContainsFunc(decisions, math.IsNaN) {
		return slices.Repeat([]float64{math.NaN()}, n)
	}
	return p
}

func dot(a, b []float64) (sum float64) {
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}

func pairwiseDistances(a *attributes) function {
	isSquared := a.choice("metric", "sqeuclidean", "euclidean") == "sqeuclidean"
	return func(c *call) tensor {
		distances := squaredDistances(c.ofRank(0, 2, 2), c.ofRank(1, 2, 2))
		if isSquared {
			return distances
		}
		return distances.Sqrt()
	}
}
