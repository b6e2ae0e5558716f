package lru

import (
	"sync"
	"sync/atomic"
)

// Memo keeps a value for each address of code or of a type, so the program's size bounds it.
// It is several times quicker than a sync.Map alone. Its zero value is ready for use.
type Memo[V any] struct {
	recent [1 << memoBits]atomic.Pointer[remembered[V]]
	all    sync.Map
}

const memoBits = 10

type remembered[V any] struct {
	address uintptr
	value   V
}

// Get returns the value for an address, which compute gives the first time.
func (m *Memo[V]) Get(address uintptr, compute func() V) *V {
	const goldenRatio = 0x9E3779B97F4A7C15
	slot := &m.recent[uint64(address)*goldenRatio>>(64-memoBits)]
	if r := slot.Load(); r != nil && r.address == address {
		return &r.value
	}
	known, ok := m.all.Load(address)
	if !ok {
		known, _ = m.all.LoadOrStore(address, &remembered[V]{address, compute()})
	}
	r := known.(*remembered[V])
	slot.Store(r)
	return &r.value
}
