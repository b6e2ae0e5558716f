package engine

import "github.com/tenon-ml/tenon/internal/base/lru"

// These are for tests. In a test file of this package they would make Go compile all that imports it a second time.

// MostLazyPlans is how many small plans of lazy code are kept.
const MostLazyPlans = lazyBytesKept / leastPlanBytes

// PlansMadeBy runs f with an empty cache, and returns how many lazy plans it leaves there.
func PlansMadeBy(f func()) int {
	lazyPlans = lru.New[Program](lazyBytesKept)
	f()
	return lazyPlans.Len()
}
