package lm

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
)

// A cache keeps the books of which sequence holds which pages and states. The numbers themselves are in a storage.
type cache struct {
	*layout
	pages  []*pool // for each of the layout's windows
	states *pool   // nil if no layer is recurrent
}

const (
	// firstTokens keeps a model with a very long context from claiming more than the machine has.
	firstTokens = 8192
	// firstSequences is how many sequences the pool of a window, or of states, has room for at first.
	firstSequences = 4
	// statesPerSequence are the present one, and the snapshots at the ends of the prompt and of the answer.
	statesPerSequence = 3
)

func newCache(l *layout) cache {
	c := cache{layout: l}
	for _, window := range l.windows {
		sequences := firstSequences
		if window == 0 {
			sequences = mostSequences
		}
		first := min(pagesFor(firstTokens), sequences*l.mostPages(window))
		if window == 0 && l.Tokens > 0 {
			first = l.boundPages
		}
		c.pages = append(c.pages, newPool(first, l.boundPages, 1))
	}
	if slices.ContainsFunc(l.layers, LayerCache.recurrent) {
		c.states = newPool(statesPerSequence*firstSequences, statesPerSequence*mostSequences, statesPerSequence)
	}
	return c
}

// A holding is a sequence's tokens, and its part of the cache.
type holding struct {
	ids     []int32
	digests []digest // of the first whole pages of ids
	cached  int      // how many of ids the cache holds
	holds   bool
	long    byte // 1 if they are read as those of a sequence past [Spec.LongAfter]

	tables      [][]int32 // the pages in each pool, with 0 for those that a window has left behind
	state, next int32     // the slot of the state after the cached tokens, and the one for the coming step to write
	passing     digest    // of a snapshot that the next one replaces
}

// digest returns that of the tokens up to the end of a page.
func (h *holding) digest(page int) digest {
	for len(h.digests) <= page {
		var storage [sha256.Size + 4*pageTokens]byte
		text, count := storage[:0], len(h.digests)
		if count > 0 {
			text = append(text, h.digests[count-1][:]...)
		} else {
			text = append(text, h.long)
		}
		for _, id := range h.ids[count*pageTokens:][:pageTokens] {
			text = binary.LittleEndian.AppendUint32(text, uint32(id))
		}
		h.digests = append(h.digests, sha256.Sum256(text))
	}
	return h.digests[page]
}

// firstPage returns the first page that the token at a position, or any later one, can see.
func firstPage(window, position int) int {
	if window == 0 {
		return 0
	}
	return max(position-window+1, 0) / pageTokens
}

// attach starts a holding with the longest prefix of at most so many tokens that the cache knows.
func (c *cache) attach(h *holding, most int) {
	h.holds = true
	if h.tables == nil {
		h.tables = make([][]int32, len(c.pages))
	}
	found := c.knownPages(h, most/pageTokens)
	h.cached = found * pageTokens
	for i, p := range c.pages {
		first := firstPage(c.windows[i], h.cached)
		h.tables[i] = append(h.tables[i][:0], make([]int32, first)...)
		for page := first; page < found; page++ {
			h.tables[i] = append(h.tables[i], p.share(h.digest(page)))
		}
	}
	if c.states != nil && found > 0 {
		h.state = c.states.share(h.digest(found - 1))
	}
}

// knownPages returns the most pages after which every layer has what it needs to go on.
func (c *cache) knownPages(h *holding, most int) (found int) {
	knownFrom := make([]int, len(c.pages))
	for page := range most {
		d := h.digest(page)
		usable := c.states == nil || c.states.known[d] != 0
		for i, p := range c.pages {
			if p.known[d] == 0 {
				knownFrom[i] = page + 1
			}
			usable = usable && knownFrom[i] <= firstPage(c.windows[i], (page+1)*pageTokens)
		}
		if usable {
			found = page + 1
		}
	}
	return found
}

// reserve takes what is needed to read count more tokens, or nothing if there is no room. It takes the
// pages of a whole prompt at once, so that two prompts do not each get half of the cache.
func (c *cache) reserve(h *holding, count int) bool {
	missing := func(i int) int {
		if c.windows[i] == 0 {
			return pagesFor(len(h.ids)) - len(h.tables[i])
		}
		return pagesFor(h.cached+count) - len(h.tables[i])
	}
	for i, p := range c.pages {
		if !p.makeRoom(missing(i)) {
			return false
		}
	}
	switch {
	case c.states == nil || h.next != 0:
	case h.state != 0 && !c.states.entries[h.state].published && c.states.entries[h.state].holders == 1:
		h.next = h.state
	case c.states.makeRoom(1):
		h.next = c.states.take()
	default:
		return false
	}
	for i, p := range c.pages {
		for range missing(i) {
			h.tables[i] = append(h.tables[i], p.take())
		}
	}
	return true
}

// advance records that a step has read count more tokens. A snapshot of the state there is kept if it is lasting.
func (c *cache) advance(h *holding, count int, lasting bool) {
	before := h.cached
	h.cached += count
	for i, p := range c.pages {
		table := h.tables[i]
		for page := before / pageTokens; page < h.cached/pageTokens && !c.NoReuse; page++ {
			p.publish(table[page], h.digest(page))
		}
		for page := firstPage(c.windows[i], before); page < firstPage(c.windows[i], h.cached); page++ {
			p.release(table[page])
			table[page] = 0
		}
	}
	if c.states == nil {
		return
	}
	if h.next != h.state {
		c.states.release(h.state)
	}
	h.state, h.next = h.next, 0
	if h.cached%pageTokens != 0 || c.NoReuse {
		return
	}
	c.states.unpublish(c.states.known[h.passing])
	d := h.digest(h.cached/pageTokens - 1)
	h.passing = digest{}
	if !lasting && c.states.known[d] == 0 {
		h.passing = d
	}
	c.states.publish(h.state, d)
}

// truncate forgets all but the first n tokens. The cache may be left with fewer, which are then read again.
func (c *cache) truncate(h *holding, n int) {
	h.ids, h.digests = h.ids[:n], h.digests[:min(len(h.digests), n/pageTokens)]
	if !h.holds {
		return
	}
	if n < h.cached && !c.rewind(h, n) || h.cached == 0 {
		c.detach(h)
		return
	}
	c.keepPages(h, pagesFor(h.cached))
}

// discardAfter keeps the pages past n tokens from outliving the holding, unless another shares them.
func (c *cache) discardAfter(h *holding, n int) {
	for i, table := range h.tables {
		for _, page := range table[min(pagesFor(n), len(table)):] {
			if c.pages[i].entries[page].holders == 1 {
				c.pages[i].unpublish(page)
			}
		}
	}
}

// rewind reports whether the holding has what it needs to go on from n tokens, or from the start of their last page.
func (c *cache) rewind(h *holding, n int) bool {
	if c.states != nil {
		return false
	}
	page := n / pageTokens
	for i, p := range c.pages {
		if p.entries[h.tables[i][page]].holders > 1 {
			n = page * pageTokens
		}
	}
	for _, window := range c.windows {
		if firstPage(window, n) < firstPage(window, h.cached) {
			return false
		}
	}
	if n%pageTokens != 0 {
		for i, p := range c.pages {
			p.unpublish(h.tables[i][page])
		}
	}
	h.cached = n
	return true
}

func (c *cache) keepPages(h *holding, count int) {
	for i, table := range h.tables {
		// The last pages go first, so that a prefix outlasts what follows it.
		for _, page := range slices.Backward(table[count:]) {
			c.pages[i].release(page)
		}
		h.tables[i] = table[:count]
	}
}

// detach gives up all that a sequence holds. It keeps its tokens.
func (c *cache) detach(h *holding) {
	c.keepPages(h, 0)
	if c.states != nil {
		c.states.release(h.state)
		if h.next != h.state {
			c.states.release(h.next)
		}
	}
	h.cached, h.state, h.next, h.passing, h.holds = 0, 0, 0, digest{}, false
}
