// Package slab hands out slices from memory that is reused all at once, so
// that a batch of rows costs the collector nothing.
package slab

const chunkSize = 16 << 10

// Slab is ready to use when zero.
type Slab[T any] struct {
	chunks [][]T
	next   int // the first chunk not in use
	free   []T
}

// Take returns n elements, with any contents, that are valid until Reset.
func (s *Slab[T]) Take(n int) []T {
	if n > chunkSize/4 {
		return make([]T, n)
	}
	if n > len(s.free) {
		if s.next == len(s.chunks) {
			s.chunks = append(s.chunks, make([]T, chunkSize))
		}
		s.free = s.chunks[s.next]
		s.next++
	}
	taken := s.free[:n:n]
	s.free = s.free[n:]
	return taken
}

// Reset takes everything back, and lets go of what it pointed to.
func (s *Slab[T]) Reset() {
	for i, chunk := range s.chunks[:s.next] {
		if i == s.next-1 {
			chunk = chunk[:len(chunk)-len(s.free)]
		}
		clear(chunk)
	}
	s.next, s.free = 0, nil
}
