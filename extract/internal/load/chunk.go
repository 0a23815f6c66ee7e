package load

import (
	"github.com/trailgate/trailgate/internal/slab"
	"github.com/trailgate/trailgate/trail"
)

// Chunk is rows of one table.
type Chunk struct {
	// Bytes is that of their values.
	Bytes int

	width, rows int
	values      []trail.Value
	text        slab.Slab[byte]
}

// Len returns the number of rows.
func (c *Chunk) Len() int { return c.rows }

// Row returns one of them.
func (c *Chunk) Row(i int) []trail.Value { return c.values[i*c.width : (i+1)*c.width] }

func (c *Chunk) reset(width int) {
	c.text.Reset()
	c.Bytes, c.width, c.rows, c.values = 0, width, 0, c.values[:0]
}

func (c *Chunk) add(row [][]byte) {
	for _, text := range row {
		v := trail.Value{Kind: trail.Null}
		if text != nil {
			v = trail.Value{Kind: trail.Text, Text: c.text.Take(len(text))}
		}
		c.values, c.Bytes = append(c.values, v), c.Bytes+1+copy(v.Text, text)
	}
	c.rows++
}
