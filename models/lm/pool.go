package lm

import (
	"container/list"
	"crypto/sha256"
)

// A digest names all the tokens of a sequence up to the end of a page. It is cryptographic,
// so that no prompt can be made to pass for another's.
type digest [sha256.Size]byte

// A pool hands out the numbers of pages, or of slots for recurrent states. An entry that is published under a digest
// is never written again, may be shared, and outlives its holders until its room is needed.
// Entry 0 is never handed out: it is the page for padding, or the state of no tokens.
type pool struct {
	size, most int // how many entries there is room for, now and at the bound
	headroom   int // the pool grows to so many times the entries that are held

	entries []entry // as far as any has been used, since only those take memory
	free    []int32
	known   map[digest]int32
	unheld  list.List // of the published entries that nobody holds, from the longest unused
}

type entry struct {
	holders   int
	published bool
	digest    digest
	unheld    *list.Element
}

func newPool(size, most, headroom int) *pool {
	return &pool{
		size: 1 + min(size, most), most: 1 + most, headroom: headroom,
		entries: make([]entry, 1), known: map[digest]int32{},
	}
}

func (p *pool) held() int { return len(p.entries) - 1 - len(p.free) - p.unheld.Len() }

// makeRoom reports whether count more entries can be taken, and grows the pool if that helps.
func (p *pool) makeRoom(count int) bool {
	held := p.held() + count
	if held >= p.most {
		return false
	}
	for p.size < p.most && held*p.headroom >= p.size {
		p.size = min(2*p.size-1, p.most)
	}
	return true
}

// take returns an entry to write, after makeRoom.
func (p *pool) take() int32 {
	if len(p.free) == 0 && len(p.entries) == p.size {
		p.unpublish(p.unheld.Front().Value.(int32))
	}
	if len(p.free) == 0 {
		p.free = append(p.free, int32(len(p.entries)))
		p.entries = append(p.entries, entry{})
	}
	i := p.free[len(p.free)-1]
	p.free = p.free[:len(p.free)-1]
	p.entries[i].holders = 1
	return i
}

// share holds the entry that is known by d.
func (p *pool) share(d digest) int32 {
	i := p.known[d]
	e := &p.entries[i]
	if e.unheld != nil {
		p.unheld.Remove(e.unheld)
		e.unheld = nil
	}
	e.holders++
	return i
}

func (p *pool) release(i int32) {
	if i == 0 {
		return
	}
	e := &p.entries[i]
	e.holders--
	switch {
	case e.holders > 0:
	case e.published:
		e.unheld = p.unheld.PushBack(i)
	default:
		p.free = append(p.free, i)
	}
}

func (p *pool) publish(i int32, d digest) {
	if p.known[d] == 0 {
		p.known[d] = i
		p.entries[i].published, p.entries[i].digest = true, d
	}
}

func (p *pool) unpublish(i int32) {
	e := &p.entries[i]
	if !e.published {
		return
	}
	delete(p.known, e.digest)
	e.published = false
	if e.unheld != nil {
		p.unheld.Remove(e.unheld)
		e.unheld = nil
		p.free = append(p.free, i)
	}
}
