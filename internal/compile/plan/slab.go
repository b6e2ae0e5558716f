package plan

// slab hands out memory that is needed only while one step is planned. Using it again
// for the next keeps it in the cache, which is most of what planning a new shape costs.
type slab[T any] struct {
	items []T
	used  int
}

// take returns so many zero values.
//
//go:noinline
func (s *slab[T]) take(count int) []T {
	if s.used+count > len(s.items) {
		s.items, s.used = make([]T, max(2*len(s.items), count, 8)), 0
	}
	taken := s.items[s.used : s.used+count : s.used+count]
	s.used += count
	clear(taken)
	return taken
}

func (s *slab[T]) copyOf(items []T) []T { return append(s.take(len(items))[:0], items...) }

type slabs struct {
	groupSlab     slab[group]
	loopSlab      slab[loop]
	useSlab       slab[use]
	useListSlab   slab[*use]
	candidateSlab slab[candidate]
	termSlab      slab[term]
	intSlab       slab[int]
}

func (s *slabs) reuse() {
	s.groupSlab.used, s.loopSlab.used, s.useSlab.used, s.useListSlab.used = 0, 0, 0, 0
	s.candidateSlab.used, s.termSlab.used, s.intSlab.used = 0, 0, 0
}
