// Package oceanbase stands in for OceanBase, which the tests cannot install. It is a front to a real MySQL server that
// takes a tenant's user names, answers OceanBase's own statements, refuses MySQL's that OceanBase lacks,
// and sends the binlog late, with commit times where the binlog service has them.
package oceanbase

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"net"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	wire "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/go-mysql-org/go-mysql/server"

	"github.com/trailgate/trailgate/internal/mysql"
)

const (
	user, password = "root@shop#east", "sesame"
	version        = "5.7.25-OceanBase_CE-v4.2.1.2"
	// lag is how long after its commit a transaction is in the binlog.
	lag = 300 * time.Millisecond
)

// Server is in front of a MySQL server that has GTIDs.
type Server struct {
	behind   string
	listener net.Listener
	stop     context.CancelFunc

	mu sync.Mutex
	// versions has a session that sees each of the latest.
	versions []moment
}

type moment struct {
	micro int64
	*mysql.Conn
}

// Start takes the MySQL server's address.
func Start(behind string) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{behind: behind, listener: listener, stop: stop}
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			go s.serve(ctx, socket)
		}
	}()
	return s, nil
}

// URL is the tenant's address.
func (s *Server) URL() string {
	return fmt.Sprintf("oceanbase://%s:%s@%s", user, password, s.listener.Addr())
}

// Close ends its sessions.
func (s *Server) Close() error {
	s.stop()
	return s.listener.Close()
}

// link is one session.
type link struct {
	*Server
	server.EmptyHandler
	front *server.Conn
	back  *mysql.Conn
	use   string
}

func (l *link) UseDB(name string) error {
	l.use = "USE " + mysql.Identifier(name)
	return nil
}

func (s *Server) serve(ctx context.Context, socket net.Conn) {
	defer socket.Close()
	l := &link{Server: s, use: "DO 0"}
	users := server.NewInMemoryAuthenticationHandler(wire.AUTH_NATIVE_PASSWORD)
	greeter := server.NewServer(version, wire.DEFAULT_COLLATION_ID, wire.AUTH_NATIVE_PASSWORD, nil, nil)
	err := errors.Join(users.AddUser(user, password), greeter.UnsetCapability(wire.CLIENT_DEPRECATE_EOF))
	if err == nil {
		l.front, err = greeter.NewCustomizedConn(socket, users, l)
	}
	if err != nil {
		return
	}
	if l.back, err = mysql.Connect(ctx, s.behind); err != nil {
		return
	}
	defer l.back.Close()
	for err = l.back.Exec(ctx, l.use, "SET NAMES utf8mb4, sql_mode = DEFAULT"); err == nil; {
		var packet []byte
		l.front.ResetSequence()
		if packet, err = l.front.ReadPacket(); err != nil {
			return
		}
		if packet[0] == wire.COM_QUERY {
			err = l.query(ctx, string(packet[1:]))
		} else {
			err = l.dump(ctx, packet)
		}
		if refusal, is := errors.AsType[*wire.MyError](err); is {
			err = l.front.WriteValue(refusal)
		}
	}
}

var (
	asOf      = regexp.MustCompile(` AS OF SNAPSHOT (\d+)`)
	ownOption = regexp.MustCompile(`, ob_(query_timeout = \d+|trx_timeout = \d+|read_consistency = 'STRONG')`)
	lacked    = regexp.MustCompile(`BINARY LOG STATUS|WITH READ LOCK|CONSISTENT SNAPSHOT|information_schema_stats_expiry|max_execution_time`)
)

func (l *link) query(ctx context.Context, sql string) error {
	switch at := asOf.FindStringSubmatch(sql); {
	case lacked.MatchString(sql):
		return wire.NewError(wire.ER_NOT_SUPPORTED_YET, "Not supported feature or function")
	case sql == "START TRANSACTION": // a read locks no table
		sql = "DO 0"
	case at != nil:
		return l.flashBack(ctx, at[1], asOf.ReplaceAllString(sql, ""))
	case sql == "SELECT MAX(TS_VALUE) FROM oceanbase.V$OB_TIMESTAMP_SERVICE":
		micro, err := l.newVersion(ctx)
		if err != nil {
			return err
		}
		sql = fmt.Sprint("SELECT ", micro*1000+567)
	}
	sql = strings.NewReplacer("VERSION()", "'"+version+"'", "SHOW MASTER STATUS", "SHOW BINARY LOG STATUS").Replace(ownOption.ReplaceAllString(sql, ""))
	return l.relay(ctx, l.back, sql)
}

// newVersion shows all that has committed before the microsecond that it returns.
func (s *Server) newVersion(ctx context.Context) (micro int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, err := mysql.Connect(ctx, s.behind)
	if err != nil {
		return 0, err
	}
	locker, err := c.Another(ctx)
	if err != nil {
		return 0, err
	}
	defer locker.Close()
	if err = locker.Exec(ctx, "FLUSH TABLES WITH READ LOCK"); err == nil {
		err = c.Exec(ctx, "START TRANSACTION WITH CONSISTENT SNAPSHOT", "SAVEPOINT unlocked")
	}
	const kept = 60
	if s.versions = append(s.versions, moment{time.Now().UnixMicro(), c}); len(s.versions) > kept {
		s.versions[0].Close()
		s.versions = s.versions[1:]
	}
	return s.versions[len(s.versions)-1].micro, err
}

func (l *link) flashBack(ctx context.Context, wanted, sql string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	nano, _ := strconv.ParseInt(wanted, 10, 64) // it is digits
	for _, v := range l.versions {
		if v.micro*1000-1 != nano {
			continue
		}
		if err := v.Exec(ctx, l.use); err != nil {
			return err
		}
		err := l.relay(ctx, v.Conn, sql)
		if mysql.Code(err) == wire.ER_TABLE_DEF_CHANGED {
			err = wire.NewError(5386, "Unable to read data -- Table definition has changed")
		}
		return errors.Join(err, v.Exec(ctx, "ROLLBACK TO unlocked"))
	}
	return wire.NewError(4138, "Request to read too old versioned data")
}

// relay reads all of an answer, also if the client has gone.
func (l *link) relay(ctx context.Context, back *mysql.Conn, sql string) (gone error) {
	if err := back.Send(ctx, wire.COM_QUERY, []byte(sql)); err != nil {
		return err
	}
	for first, ends := true, 0; ends < 2; first = false {
		packet, err := receive(ctx, back)
		if err != nil {
			return err
		}
		if body := packet[4:]; first && body[0] == wire.OK_HEADER {
			ends = 2
		} else if body[0] == wire.EOF_HEADER && len(body) < 9 {
			ends++
		}
		if gone == nil {
			gone = l.send(packet)
		}
	}
	return gone
}

// receive leaves room for a packet's header.
func receive(ctx context.Context, from *mysql.Conn) ([]byte, error) {
	packet := bytes.NewBuffer(make([]byte, 4))
	err := from.Receive(ctx, packet)
	return packet.Bytes(), err
}

func (l *link) send(packet []byte) error {
	return errors.Join(l.front.WritePacket(packet), l.front.Flush())
}

func (l *link) dump(ctx context.Context, request []byte) error {
	err := l.back.Send(ctx, request[0], request[1:])
	for err == nil {
		var packet []byte
		if packet, err = receive(ctx, l.back); err == nil {
			err = l.send(converted(packet))
		}
	}
	return err
}

// converted gives a GTID event the form of MySQL 5.7's, in which OceanBase has the time in place of the logical clock.
func converted(packet []byte) []byte {
	const start, clockAt = 5, 26
	if len(packet) < start+replication.EventHeaderSize || replication.EventType(packet[start+4]) != replication.GTID_EVENT {
		return packet
	}
	var g replication.GTIDEvent
	_ = g.Decode(packet[start+replication.EventHeaderSize:]) // it never fails
	at, little := g.ImmediateCommitTime(), binary.LittleEndian
	time.Sleep(time.Until(at.Add(lag)))
	packet = little.AppendUint64(little.AppendUint64(packet[:start+replication.EventHeaderSize+clockAt], uint64(at.Unix())), uint64(at.Nanosecond()/1000))
	little.PutUint32(packet[start+9:], uint32(len(packet)-start+crc32.Size))
	return little.AppendUint32(packet, crc32.ChecksumIEEE(packet[start:]))
}
