package lru

import (
	"runtime"
	"sync"
	"weak"
)

// Weak finds values by key for as long as something else keeps them alive, so
// whatever bounds their users bounds it too. Its zero value is ready for use.
type Weak[K comparable, V any] struct {
	once    sync.Once
	entries *sync.Map // apart from the Weak, so that a cleanup does not keep its owner alive
}

func (w *Weak[K, V]) table() *sync.Map {
	w.once.Do(func() { w.entries = &sync.Map{} })
	return w.entries
}

// Get returns the value under key, or nil.
func (w *Weak[K, V]) Get(key K) *V {
	if pointer, ok := w.table().Load(key); ok {
		return pointer.(weak.Pointer[V]).Value()
	}
	return nil
}

// Add stores value under key.
func (w *Weak[K, V]) Add(key K, value *V) {
	entries, pointer := w.table(), weak.Make(value)
	entries.Store(key, pointer)
	runtime.AddCleanup(value, func(key K) { entries.CompareAndDelete(key, pointer) }, key)
}
