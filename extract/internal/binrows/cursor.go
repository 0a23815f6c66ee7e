package binrows

import (
	"errors"

	"github.com/trailgate/trailgate/internal/mysql"
)

// ErrMalformed is for an event that ends too soon, or holds what no server writes.
var ErrMalformed = errors.New("the event is malformed")

// cursor gives zeros once it has been asked for more than there is.
type cursor struct {
	rest []byte
	bad  bool
}

func (c *cursor) take(n int) []byte {
	if n < 0 || n > len(c.rest) {
		c.rest, c.bad = nil, true
		return nil
	}
	b := c.rest[:n]
	c.rest = c.rest[n:]
	return b
}

func (c *cursor) little(size int) (n uint64) {
	for i, b := range c.take(size) {
		n |= uint64(b) << (8 * i)
	}
	return n
}

func (c *cursor) big(size int) (n uint64) {
	for _, b := range c.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

// prefixed takes bytes that follow their length.
func (c *cursor) prefixed(size int) []byte { return c.take(int(c.little(size))) }

func (c *cursor) length() int {
	n, rest, ok := mysql.Length(c.rest)
	if c.rest = rest; !ok || n > 1<<30 {
		c.rest, c.bad = nil, true
		return 0
	}
	return int(n)
}

func (c *cursor) err() error {
	if c.bad {
		return ErrMalformed
	}
	return nil
}

func isSet(bitmap []byte, i int) bool { return bitmap[i>>3]>>(i&7)&1 != 0 }
