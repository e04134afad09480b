import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;

/** Runs its arguments as batch SQL on Flink inside this process, and waits for the last. */
public final class BatchSql {
  public static void main(String[] statements) throws Exception {
    Configuration settings = new Configuration();
    settings.setString("execution.runtime-mode", "BATCH");
    settings.setString("parallelism.default", "2");
    settings.setString("table.exec.resource.default-parallelism", "2");
    settings.setString("taskmanager.memory.managed.size", "1g");
    settings.setString("rest.bind-address", "127.0.0.1");
    settings.setString("jobmanager.bind-host", "127.0.0.1");
    settings.setString("taskmanager.bind-host", "127.0.0.1");
    TableEnvironment tables = TableEnvironment.create(settings);
    TableResult result = null;
    for (String statement : statements) {
      result = tables.executeSql(statement);
    }
    long submitted = System.nanoTime();
    result.await();
    System.out.println((System.nanoTime() - submitted) / 1e9);
    System.exit(0);
  }
}
