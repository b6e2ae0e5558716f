package lm

import "runtime"

// AwaitQueue returns once so many requests are unanswered.
func (m *Model) AwaitQueue(count int) {
	for reached := false; !reached; runtime.Gosched() {
		m.scheduler.mu.Lock()
		reached = len(m.scheduler.queue) == count
		m.scheduler.mu.Unlock()
	}
}

// Reused returns how many of the last Append's tokens came from the cache.
func (s *Sequence) Reused() int { return s.reused() }

// Held returns how many pages and states the sequences hold.
func (m *Model) Held() (count int) {
	m.scheduler.mu.Lock()
	defer m.scheduler.mu.Unlock()
	for _, p := range append([]*pool{m.scheduler.cache.states}, m.scheduler.cache.pages...) {
		if p != nil {
			count += p.held()
		}
	}
	return count
}
