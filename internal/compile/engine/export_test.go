package engine

import "github.com/tenon-ml/tenon/internal/base/lru"

var Choose = choose

const MostLazyPlans = lazyBytesKept / leastPlanBytes

// PlansMadeBy runs f with an empty cache, and returns how many lazy plans it leaves there.
func PlansMadeBy(f func()) int {
	lazyPlans = lru.New[Program](lazyBytesKept)
	f()
	return lazyPlans.Len()
}
