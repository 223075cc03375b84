//go:build join

package join

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

func macOf(nic *simulator.Interface) string { return fmt.Sprintf("02:00:00:00:00:%02x", nic.Index) }

func deviceOf(nic *simulator.Interface) string { return fmt.Sprintf("eth%d", nic.Index) }

// networkScript gives a booting machine its addresses. As on UpCloud, a public interface has the default route.
func networkScript(nics []simulator.Interface) string {
	script := "ip link set lo up\n"
	for _, nic := range nics {
		device := deviceOf(&nic)
		script += fmt.Sprintf("until ip link show %[1]s >/dev/null 2>&1; do sleep 0.1; done\nip link set %[1]s up\n", device)
		for _, address := range nic.Addresses {
			switch {
			case strings.Contains(address, ":"):
				script += fmt.Sprintf("ip address add %s dev %[2]s nodad\nip route add default via fe80::1 dev %[2]s\n", address, device)
			case nic.Type == "public":
				script += fmt.Sprintf("ip address add %s dev %[2]s\nip route add default via %s dev %[2]s onlink\n", address, device, gateway)
			default:
				script += fmt.Sprintf("ip address add %s dev %[2]s\nip route add default via %s dev %[2]s onlink metric %[4]d\n", address, device, gateway, nic.Index)
			}
		}
	}
	return script
}

// plugIn connects each of a machine's interfaces to the test's own namespace.
func plugIn(nics []simulator.Interface, pid string) {
	for _, nic := range nics {
		cable := fmt.Sprintf("n%s-%d", pid, nic.Index)
		run("ip", "link", "add", cable, "up", "type", "veth", "peer", "name", deviceOf(&nic), "address", macOf(&nic), "netns", pid)
		run("ip", "address", "add", "fe80::1/64", "dev", cable, "nodad")
		for _, address := range nic.Addresses {
			run("ip", "route", "replace", address, "dev", cable)
		}
	}
}

// namespace is the path of a network namespace.
type namespace string

// outside is the test's own namespace, which a thread is in unless it has entered another.
const outside namespace = "/proc/thread-self/ns/net"

func (m *machine) namespace() namespace {
	return namespace(fmt.Sprintf("/proc/%d/ns/net", m.init.Load().Pid))
}

// enter runs a function whose sockets belong to the namespace.
func (n namespace) enter(do func()) {
	// The thread must go back and live on: a machine is killed when the thread that started it ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, target := must(os.Open(string(outside))), must(os.Open(string(n)))
	defer home.Close()
	defer target.Close()
	Expect(unix.Setns(int(target.Fd()), unix.CLONE_NEWNET)).To(Succeed())
	defer func() { Expect(unix.Setns(int(home.Fd()), unix.CLONE_NEWNET)).To(Succeed()) }()
	do()
}

// serve answers each TCP connection and UDP packet with the sender's address, until the returned function is called.
func (n namespace) serve(addresses ...string) (stop func()) {
	var sockets []io.Closer
	n.enter(func() {
		for _, address := range addresses {
			streams := must(new(net.ListenConfig).Listen(context.Background(), "tcp", address))
			packets := must(new(net.ListenConfig).ListenPacket(context.Background(), "udp", address))
			sockets = append(sockets, streams, packets)
			go answerStreams(streams)
			go answerPackets(packets)
		}
	})
	stop = func() {
		for _, socket := range sockets {
			socket.Close()
		}
	}
	DeferCleanup(stop)
	return stop
}

func answerStreams(listener net.Listener) {
	for {
		connection, err := listener.Accept()
		if err != nil {
			return
		}
		fmt.Fprint(connection, connection.RemoteAddr())
		connection.Close()
	}
}

func answerPackets(socket net.PacketConn) {
	for {
		_, sender, err := socket.ReadFrom(make([]byte, 1))
		if err != nil {
			return
		}
		_, _ = socket.WriteTo([]byte(sender.String()), sender)
	}
}

// ask returns the answer from an address, or "" if none comes.
func (n namespace) ask(protocol, address string) (answer string) {
	n.enter(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		connection, err := new(net.Dialer).DialContext(ctx, protocol, address)
		if err != nil {
			return
		}
		defer connection.Close()
		deadline, _ := ctx.Deadline()
		Expect(connection.SetDeadline(deadline)).To(Succeed())
		if protocol == "udp" || strings.HasSuffix(address, ":10250") {
			// The kubelet speaks only when it is spoken to.
			_, _ = io.WriteString(connection, "GET / HTTP/1.0\r\n\r\n")
		}
		buffer := make([]byte, 128)
		size, _ := connection.Read(buffer)
		answer = string(buffer[:size])
	})
	return answer
}
