package node

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/certificate/csr"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

const (
	bootstrapKubeconfig = "/etc/kubernetes/bootstrap-kubelet.conf"
	kubeletKubeconfig   = "/etc/kubernetes/kubelet.conf"
	kubeletPause        = 200 * time.Millisecond
)

// runKubelet is what this test binary does when a machine starts it under the
// name kubelet. It does what kubeadm waits for: it runs static Pods, as plain
// processes, trades the bootstrap token for a certificate, and registers.
func runKubelet() {
	name, err := os.Hostname()
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		log.Fatal(http.ListenAndServe("127.0.0.1:10248", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "ok")
		})))
	}()
	go retry(func(ctx context.Context) error { return registerNode(ctx, name) })
	for started := map[string]bool{}; ; time.Sleep(kubeletPause) {
		for _, pod := range listStaticPods() {
			if !started[pod.Name] {
				started[pod.Name] = true
				go retry(func(ctx context.Context) error { return runPod(ctx, pod) })
				go retry(func(ctx context.Context) error { return createMirrorPod(ctx, pod.DeepCopy(), name) })
			}
		}
	}
}

func retry(attempt func(context.Context) error) {
	for err := attempt(context.Background()); err != nil; err = attempt(context.Background()) {
		log.Print(err)
		time.Sleep(kubeletPause)
	}
}

func listStaticPods() []*corev1.Pod {
	var pods []*corev1.Pod
	paths, _ := filepath.Glob("/etc/kubernetes/manifests/*.yaml")
	for _, path := range paths {
		pod := &corev1.Pod{}
		if data, err := os.ReadFile(path); err == nil && yaml.Unmarshal(data, pod) == nil && len(pod.Spec.Containers) > 0 {
			pods = append(pods, pod)
		}
	}
	return pods
}

func runPod(ctx context.Context, pod *corev1.Pod) error {
	output, err := os.Create("/var/log/pod-" + pod.Name + ".log")
	if err != nil {
		return err
	}
	defer output.Close()
	argv := pod.Spec.Containers[0].Command
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Stdout, command.Stderr = output, output
	return errors.Join(errors.New(pod.Name+" ended"), command.Run())
}

func newClient(kubeconfig string) (*kubernetes.Clientset, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(config)
}

func registerNode(ctx context.Context, name string) error {
	if _, err := os.Stat(kubeletKubeconfig); err != nil {
		if err := requestCertificate(ctx, name); err != nil {
			return err
		}
	}
	api, err := newClient(kubeletKubeconfig)
	if err != nil {
		return err
	}
	node := &corev1.Node{Name: name, Labels: map[string]string{corev1.LabelHostname: name}}
	_, err = api.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	return client.IgnoreAlreadyExists(err)
}

// createMirrorPod shows a static Pod in the API, where kubeadm looks for etcd's members.
func createMirrorPod(ctx context.Context, pod *corev1.Pod, nodeName string) error {
	api, err := newClient(kubeletKubeconfig)
	if err != nil {
		return err
	}
	node, err := api.CoreV1().Nodes().Get(ctx, nodeName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	pod.Name += "-" + nodeName
	pod.Spec.NodeName = nodeName
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: nodeName, UID: node.UID, Controller: new(true)}}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, corev1.MirrorPodAnnotationKey, pod.Name)
	_, err = api.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
	return client.IgnoreAlreadyExists(err)
}

// requestCertificate is the kubelet's TLS bootstrap. The controller manager approves and signs.
func requestCertificate(ctx context.Context, name string) error {
	api, err := newClient(bootstrapKubeconfig)
	if err != nil {
		return err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	request, err := certutil.MakeCSR(key, &pkix.Name{CommonName: "system:node:" + name, Organization: []string{"system:nodes"}}, nil, nil)
	if err != nil {
		return err
	}
	usages := []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth}
	requestName, uid, err := csr.RequestCertificateWithContext(ctx, api, request, "node-"+name, certificatesv1.KubeAPIServerClientKubeletSignerName, nil, usages, key)
	if err != nil {
		return err
	}
	certificate, err := csr.WaitForCertificate(ctx, api, requestName, uid)
	if err != nil {
		return err
	}
	return writeKubeletKubeconfig(certificate, key)
}

func writeKubeletKubeconfig(certificate []byte, key *ecdsa.PrivateKey) error {
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return err
	}
	config, err := clientcmd.LoadFromFile(bootstrapKubeconfig)
	if err != nil {
		return err
	}
	for user := range config.AuthInfos {
		config.AuthInfos[user] = &clientcmdapi.AuthInfo{ClientCertificateData: certificate, ClientKeyData: keyPEM}
	}
	// kubeadm reads the file as soon as it exists.
	if err := clientcmd.WriteToFile(*config, kubeletKubeconfig+".new"); err != nil {
		return err
	}
	return os.Rename(kubeletKubeconfig+".new", kubeletKubeconfig)
}
