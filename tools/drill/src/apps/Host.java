import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Runs one of Apache Kafka's consumers for each connection. The protocol is in host.rs. */
public final class Host {
  private Host() {}

  /** Listens on the port that is the only argument. */
  public static void main(String[] args) throws IOException {
    int port = Integer.parseInt(args[0]);
    try (var server = new ServerSocket(port, 128, InetAddress.getLoopbackAddress())) {
      while (true) {
        Socket socket = server.accept();
        new Thread(() -> serve(socket)).start();
      }
    }
  }

  private static void serve(Socket socket) {
    try (socket) {
      var in = new InputStreamReader(socket.getInputStream(), StandardCharsets.UTF_8);
      var out = new PrintWriter(socket.getOutputStream(), true, StandardCharsets.UTF_8);
      consume(new BufferedReader(in), out);
    } catch (IOException | InterruptedException failure) {
      throw new IllegalStateException(failure);
    }
  }

  private static void consume(BufferedReader in, PrintWriter out)
      throws IOException, InterruptedException {
    List<String> words = List.of(in.readLine().split(" "));
    String topic = words.get(1);
    long pause = Long.parseLong(words.get(2));
    var settings = new Properties();
    for (String setting : words.subList(3, words.size())) {
      settings.put(setting.split("=")[0], setting.split("=")[1]);
    }
    var text = new StringDeserializer();
    try (Consumer<String, String> consumer = new KafkaConsumer<>(settings, text, text)) {
      if (words.get(0).equals("subscribe")) {
        consumer.subscribe(List.of(topic));
      } else {
        var partitions = consumer.partitionsFor(topic).stream();
        consumer.assign(partitions.map(it -> new TopicPartition(topic, it.partition())).toList());
      }
      try {
        while (!in.ready()) {
          for (var message : consumer.poll(Duration.ofMillis(200))) {
            out.println(message.value());
            Thread.sleep(pause);
          }
        }
        in.readLine();
      } catch (RuntimeException failure) {
        // Before the consumer is closed, which can take long.
        out.println("failed " + failure.getClass().getSimpleName());
        throw failure;
      }
    }
  }
}
