package mysql

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

var errNoCharacter = errors.New("no such character")

// charset turns text into UTF-8 by the server's own tables, which differ from the standards' in many
// small ways. They are fetched a page at a time: the characters that differ only in their last byte.
type charset struct {
	name    string
	connect func(context.Context) (*Conn, error)
	// width is that of the first character. It is nil if the text is UTF-8 already.
	width func(text []byte) int
	pages map[uint32]*[256]rune
}

func (v *Values) charset(name string) *charset {
	if v.charsets[name] == nil {
		v.charsets[name] = &charset{name: name, connect: v.connect, width: widthIn(name), pages: map[uint32]*[256]rune{}}
	}
	return v.charsets[name]
}

func widthIn(charset string) func(text []byte) int {
	two := func(is func(first byte) bool) func([]byte) int {
		return func(text []byte) int { return 1 + count(is(text[0])) }
	}
	switch charset {
	case "utf8mb4", "utf8mb3", "binary":
		return nil
	case "gbk", "gb2312", "big5", "euckr":
		return two(func(b byte) bool { return b > 0x80 })
	case "sjis", "cp932":
		return two(func(b byte) bool { return b > 0x80 && b < 0xa0 || b >= 0xe0 })
	case "ujis", "eucjpms":
		return func(text []byte) int { return 1 + count(text[0] > 0x80) + count(text[0] == 0x8f) }
	case "gb18030":
		return func(text []byte) int { return 1 + count(text[0] > 0x80)*(1+2*count(len(text) > 1 && text[1] < 0x40)) }
	case "ucs2":
		return func([]byte) int { return 2 }
	case "utf16":
		return func(text []byte) int { return 2 + 2*count(text[0]&0xfc == 0xd8) }
	case "utf16le":
		return func(text []byte) int { return 2 + 2*count(len(text) > 1 && text[1]&0xfc == 0xd8) }
	case "utf32":
		return func([]byte) int { return 4 }
	}
	return func([]byte) int { return 1 }
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

func (c *charset) decode(ctx context.Context, to, text []byte) (_ []byte, err error) {
	if c.width == nil {
		if !utf8.Valid(text) {
			return to, errNoCharacter
		}
		return append(to, text...), nil
	}
	var page *[256]rune
	for at := uint32(0); len(text) > 0; {
		n, key := c.width(text), uint32(1)
		if n > len(text) {
			return to, errNoCharacter
		}
		for _, b := range text[:n-1] {
			key = key<<8 | uint32(b)
		}
		if key != at {
			if page, at = c.pages[key], key; page == nil {
				if page, err = c.fetch(ctx, text[:n-1]); err != nil {
					return to, err
				}
				c.pages[key] = page
			}
		}
		r := page[text[n-1]]
		if r < 0 {
			return to, errNoCharacter
		}
		to, text = utf8.AppendRune(to, r), text[n:]
	}
	return to, nil
}

var charsetSyntax = regexp.MustCompile(`^\w+$`)

// fetch has -1 where the server has no character, or only a question mark for it.
func (c *charset) fetch(ctx context.Context, prefix []byte) (page *[256]rune, err error) {
	if !charsetSyntax.MatchString(c.name) {
		return nil, fmt.Errorf("there is no character set %q", c.name)
	}
	conn, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	page = new([256]rune)
	list := make([]string, len(page), len(page)+1)
	for last := range page {
		list[last] = fmt.Sprintf("CONVERT(CONVERT(%s USING %s) USING utf8mb4) AS c", binaryLiteral(append(slices.Clone(prefix), byte(last))), c.name)
	}
	row, err := conn.Row(ctx, "SELECT "+strings.Join(append(list, "CONVERT('?' USING "+c.name+")"), ", "))
	if err != nil {
		return nil, fmt.Errorf("asking the source about its character set %s: %w", c.name, err)
	}
	for last := range page {
		r, size := utf8.DecodeRuneInString(row[last])
		if page[last] = r; size == 0 || size != len(row[last]) || r == '?' && row[len(page)] != string(prefix)+string([]byte{byte(last)}) {
			page[last] = -1
		}
	}
	return page, nil
}
