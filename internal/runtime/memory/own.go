package memory

// Shared reports whether the bytes are borrowed, or have more than so many holders.
func (b *Buffer) Shared(holders int) bool { return b.borrowed() || b.holders.Load() > int64(holders) }

func (b *Buffer) borrowed() bool { return !b.pooled && b.pages == nil }

// Own exchanges the caller's hold on b for a new buffer with the same contents, which it alone holds
// and may write. That has b's own bytes unless they are shared. After a failure the caller still holds b.
func (b *Buffer) Own() (*Buffer, error) {
	// Leaving b without holders stops a reader that has found it but not yet retained it.
	if !b.borrowed() && b.holders.CompareAndSwap(1, 0) {
		owned := &Buffer{Bytes: b.Bytes, pooled: b.pooled, pages: b.pages}
		owned.holders.Store(1)
		b.Bytes = nil
		return owned, nil
	}
	owned, err := New(len(b.Bytes))
	if err != nil {
		return nil, err
	}
	copy(owned.Bytes, b.Bytes)
	b.Release()
	return owned, nil
}
