package session

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

func TestMalformedAddressesKeepTheirPasswords(t *testing.T) {
	for _, address := range []string{
		"postgres://u:sesame@h:port/db",
		"postgres://u:123/sesame@h/db",
		"postgres://u:open#sesame@h/db",
		"postgres://u:%sesame@h/db",
		"postgres://h/db?password=sesame&sslmode=perhaps",
		"mysql://u:sesame@h/db",
		"host=h password='sesame",
		"host=h password=open sesame",
	} {
		if _, err := Config(address); err == nil || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%s: got %v", address, err)
		}
	}
}

func TestTransient(t *testing.T) {
	for _, c := range []struct {
		err  error
		want bool
	}{
		{&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}, true},
		{fmt.Errorf("receiving: %w", io.ErrUnexpectedEOF), true},
		{&pgconn.PgError{Code: "57P01"}, true},
		{&pgconn.PgError{Code: "40P01"}, true},
		{&pgconn.PgError{Code: "28P01"}, false},
		{&pgconn.PgError{Code: UniqueViolation}, false},
		{&fs.PathError{Op: "write", Err: syscall.ENOSPC}, false},
		{errors.New("anything else"), false},
	} {
		if got := Transient(c.err); got != c.want {
			t.Errorf("Transient(%v) = %v", c.err, got)
		}
	}
}
