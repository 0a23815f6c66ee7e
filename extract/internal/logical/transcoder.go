package logical

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
)

// transcoder converts text in a database's encoding to UTF-8. test_decoding
// takes no notice of client_encoding. The server converts each character once,
// so the result is always what pgoutput would send.
type transcoder struct {
	conn       *pgx.Conn
	encoding   string
	characters map[string][]byte
}

func newTranscoder(conn *pgx.Conn) *transcoder {
	return &transcoder{conn: conn, encoding: conn.PgConn().ParameterStatus("server_encoding"), characters: map[string][]byte{}}
}

func (t *transcoder) toUTF8(ctx context.Context, text []byte) ([]byte, error) {
	if t.encoding == "UTF8" || t.encoding == "SQL_ASCII" {
		if !utf8.Valid(text) {
			return nil, errors.New("its text is not valid UTF-8, and the database names no other encoding")
		}
		return text, nil
	}
	if !slices.ContainsFunc(text, func(b byte) bool { return b >= utf8.RuneSelf }) {
		return text, nil
	}
	converted := make([]byte, 0, 2*len(text))
	for n := 0; len(text) > 0; text = text[n:] {
		if n = 1; text[0] < utf8.RuneSelf {
			converted = append(converted, text[0])
			continue
		}
		n = min(t.width(text[0]), len(text))
		character, known := t.characters[string(text[:n])]
		if !known {
			if err := t.conn.QueryRow(ctx, `SELECT convert($1, $2, 'UTF8')`, text[:n], t.encoding).Scan(&character); err != nil {
				return nil, fmt.Errorf("its text cannot be converted to UTF-8: %w", err)
			}
			t.characters[string(text[:n])] = character
		}
		converted = append(converted, character...)
	}
	return converted, nil
}

// width is the length of a character that is not ASCII. Of the other server
// encodings, only the EUC ones take several bytes.
func (t *transcoder) width(first byte) int {
	switch {
	case !strings.HasPrefix(t.encoding, "EUC_"):
		return 1
	case first == 0x8E && t.encoding == "EUC_TW":
		return 4
	case first == 0x8F:
		return 3
	}
	return 2
}
