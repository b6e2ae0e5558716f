package lm

import (
	"slices"
	"time"
)

const (
	// mostSequences share a step. With more, the weights are no longer what takes the time.
	mostSequences = 32
	// longestStep bounds the memory that a step takes.
	longestStep = 256
	// sharedStep is the most tokens in a step for which a caller waits between two of its tokens.
	sharedStep = 128
	// A request of up to shortRequest tokens goes ahead of long prompts, but leaves them leastPiece of each step.
	shortRequest, leastPiece = 64, 32
	// patience is how long a sequence may sit idle on pages that another needs.
	patience = 100 * time.Millisecond
	// answerOpening is the most tokens at the end of a chat's prompt that the next turn's may lack.
	answerOpening = 8
)

// A piece is the next tokens of one request.
type piece struct {
	request *request
	count   int
	answers bool
}

func (r *request) left() int   { return len(r.ids) - r.cached }
func (r *request) alone() bool { return r.allStates || r.suspect }

// snapshotAt returns where in a prompt the recurrent state is kept for the next turn, or 0.
func (r *request) snapshotAt() int {
	if r.allStates || len(r.ids)-r.from == 1 {
		return 0
	}
	return max(len(r.ids)-answerOpening, 0) / pageTokens * pageTokens
}

func (c *scheduler) inBatch(s *sequence) bool {
	return slices.ContainsFunc(c.batch, func(p piece) bool { return p.request.sequence == s })
}

// chooseBatch picks the next step's pieces, with those that answer their requests first, and reserves their room.
func (c *scheduler) chooseBatch() {
	if first := c.queue[0]; first.alone() && c.add(first, longestStep) > 0 {
		return
	}
	if !c.runner.padded() {
		c.shareStep()
	}
	for i := 0; i < len(c.queue) && len(c.batch) == 0; i++ {
		r := c.queue[i]
		if c.add(r, longestStep) > 0 {
			c.queue = append(without(c.queue, r), r) // so that those who cannot share take turns
			if c.runner.padded() && r.decodes() {
				c.addDecoders()
			}
		}
	}
}

// decodes reports whether r can be in a step that has one token for each sequence.
func (r *request) decodes() bool { return r.left() == 1 && !r.alone() }

func (c *scheduler) addDecoders() {
	for _, r := range c.queue {
		if r.decodes() && len(c.batch) < mostSequences && !c.inBatch(r.sequence) {
			c.add(r, 1)
		}
	}
}

func (c *scheduler) shareStep() {
	room := longestStep
	if slices.ContainsFunc(c.queue, func(r *request) bool { return r.holds && r.left() == 1 }) {
		room = sharedStep
	}
	for _, longest := range [...]int{1, shortRequest, mostTokens} {
		for _, r := range c.queue {
			fits := longest == mostTokens || r.left() <= min(longest, room-leastPiece)
			if fits && room > 0 && len(c.batch) < mostSequences && !r.alone() && !c.inBatch(r.sequence) {
				room -= c.add(r, room)
			}
		}
	}
	answering := 0
	for i, p := range c.batch {
		if p.answers {
			c.batch[answering], c.batch[i] = p, c.batch[answering]
			answering++
		}
	}
}

// add puts up to so many of a request's tokens in the batch, and returns how many.
func (c *scheduler) add(r *request, most int) int {
	admitted := r.holds
	if !admitted {
		// Newcomers do not pass one who waits for room, or a long prompt might never get it.
		if slices.ContainsFunc(c.queue, func(other *request) bool { return other.blocked && other.ticket < r.ticket }) {
			return 0
		}
		reusable := len(r.ids) - 1
		if r.allStates {
			reusable = r.from
		}
		c.cache.attach(&r.holding, reusable)
		c.holders = append(c.holders, r.sequence)
	}
	count := c.pieceSize(r, most)
	for !c.cache.reserve(&r.holding, count) {
		victim := c.victimFor(r, admitted)
		if victim == nil {
			r.blocked = true
			if !admitted {
				c.evict(r.sequence)
			}
			return 0
		}
		c.evict(victim)
	}
	if !r.started {
		r.reused = max(r.cached-r.from, 0)
	}
	r.started, r.blocked = true, false
	c.batch = append(c.batch, piece{r, count, count == r.left() || r.allStates && r.cached == r.from})
	return count
}

func (c *scheduler) pieceSize(r *request, most int) int {
	count := min(r.left(), most)
	if r.allStates && r.cached < r.from {
		count = min(count, r.from-r.cached)
	}
	if at := r.snapshotAt(); c.cache.states != nil && !c.cache.NoReuse && r.cached < at {
		count = min(count, at-r.cached)
	}
	if c.runner.padded() {
		count = min(count, paddedSize(count))
	}
	return count
}

// victimFor returns the sequence that must give its room to r, or nil if r must wait. That is the one longest idle,
// or else the youngest if r is under way. So the oldest can always go on, and there is no deadlock.
func (c *scheduler) victimFor(r *request, admitted bool) *sequence {
	var idlest, youngest *sequence
	for _, s := range c.holders {
		if s == r.sequence || c.inBatch(s) {
			continue
		}
		if s.request == nil && time.Since(s.idleSince) > patience {
			if idlest == nil || s.idleSince.Before(idlest.idleSince) {
				idlest = s
			}
		}
		if admitted && s.ticket > r.ticket && (youngest == nil || s.ticket > youngest.ticket) {
			youngest = s
		}
	}
	if idlest != nil {
		return idlest
	}
	return youngest
}
