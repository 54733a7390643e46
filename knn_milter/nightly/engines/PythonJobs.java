import java.io.*;
import java.nio.file.Files;
import java.util.*;
import org.apache.hadoop.conf.*;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapreduce.*;
import org.apache.hadoop.mapreduce.lib.input.SequenceFileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.SequenceFileOutputFormat;
import org.apache.hadoop.util.*;

/**
 * Runs Hadoop jobs whose map and reduce are Python's. It only carries bytes, and knows nothing of what they mean.
 *
 * Each line of standard input names a local folder with the file `job`, and a file in `items` for each map. When the
 * reduce's output is in its file `result`, this prints "done". On any failure it exits. Keep it to Java 8.
 */
public class PythonJobs extends Configured implements Tool {
    private static final NullWritable NO_KEY = NullWritable.get();
    private static final String JOB_FILE = "knn-milter.job";

    public static class Mapping extends Mapper<NullWritable, BytesWritable, NullWritable, BytesWritable> {
        @Override
        protected void map(NullWritable key, BytesWritable item, Context task) throws IOException, InterruptedException {
            task.write(NO_KEY, python("map", Collections.singleton(item), task.getConfiguration()));
        }
    }

    public static class Reducing extends Reducer<NullWritable, BytesWritable, NullWritable, BytesWritable> {
        @Override
        protected void reduce(NullWritable key, Iterable<BytesWritable> results, Context task)
                throws IOException, InterruptedException {
            task.write(NO_KEY, python("reduce", results, task.getConfiguration()));
        }
    }

    /** What hadoop_task.py makes of the job and the values. */
    static BytesWritable python(String step, Iterable<BytesWritable> values, Configuration conf)
            throws IOException, InterruptedException {
        File input = File.createTempFile(step, ".in"), errors = File.createTempFile(step, ".err");
        try {
            Path job = new Path(conf.get(JOB_FILE));
            try (InputStream from = job.getFileSystem(conf).open(job); OutputStream to = new FileOutputStream(input)) {
                IOUtils.copyBytes(from, to, conf, false);
                for (BytesWritable value : values) to.write(value.getBytes(), 0, value.getLength());
            }
            String python = conf.get("knn-milter.python"), module = "knn_milter.nightly.engines.hadoop_task";
            String named = "nightly.hadoop_python, " + python + ", ";
            if (!new File(python).canExecute()) throw new IOException(named + "is not a program on this node");
            Process process = new ProcessBuilder(python, "-m", module, step, conf.get("knn-milter.version"))
                    .redirectInput(input).redirectError(errors).start();
            ByteArrayOutputStream output = new ByteArrayOutputStream();
            IOUtils.copyBytes(process.getInputStream(), output, conf);
            int status = process.waitFor();
            if (status != 0) {
                String why = new String(Files.readAllBytes(errors.toPath()), "UTF-8");
                throw new IOException(named + "exited with " + status + ": " + why);
            }
            return new BytesWritable(output.toByteArray());
        } finally {
            input.delete();
            errors.delete();
        }
    }

    /** `remote` is a folder that the nodes can read. */
    private boolean submit(File local, FileSystem files, Path remote) throws Exception {
        Path shared = new Path(remote, "job"), input = new Path(remote, "input"), output = new Path(remote, "output");
        files.copyFromLocalFile(new Path(new File(local, "job").toURI()), shared);
        for (File item : new File(local, "items").listFiles()) {
            try (SequenceFile.Writer writer = SequenceFile.createWriter(getConf(),
                    SequenceFile.Writer.file(new Path(input, item.getName())),
                    SequenceFile.Writer.keyClass(NullWritable.class),
                    SequenceFile.Writer.valueClass(BytesWritable.class))) {
                writer.append(NO_KEY, new BytesWritable(Files.readAllBytes(item.toPath())));
            }
        }

        Job job = Job.getInstance(getConf(), "knn-milter CFKNN round");
        job.getConfiguration().set(JOB_FILE, shared.toString());
        job.setJarByClass(PythonJobs.class);
        job.setMapperClass(Mapping.class);
        job.setReducerClass(Reducing.class);
        job.setNumReduceTasks(1);
        job.setOutputKeyClass(NullWritable.class);
        job.setOutputValueClass(BytesWritable.class);
        job.setInputFormatClass(SequenceFileInputFormat.class);
        job.setOutputFormatClass(SequenceFileOutputFormat.class);
        SequenceFileInputFormat.addInputPath(job, input);
        SequenceFileOutputFormat.setOutputPath(job, output);
        if (!job.waitForCompletion(true)) {
            Thread.sleep(2000);  // the local runner logs the cause only after it has given up
            return false;
        }

        BytesWritable result = new BytesWritable();
        try (SequenceFile.Reader reader =
                new SequenceFile.Reader(getConf(), SequenceFile.Reader.file(new Path(output, "part-r-00000")))) {
            reader.next(NO_KEY, result);
        }
        Files.write(new File(local, "result").toPath(), result.copyBytes());
        return true;
    }

    @Override
    public int run(String[] arguments) throws Exception {
        FileSystem files = FileSystem.get(getConf());
        Path folder = files.makeQualified(new Path("knn-milter-" + UUID.randomUUID()));
        FileSystem.mkdirs(files, folder, new FsPermission("700"));
        files.deleteOnExit(folder);
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
        for (String local; (local = requests.readLine()) != null; ) {
            Path remote = new Path(folder, UUID.randomUUID().toString());
            if (!submit(new File(local), files, remote)) return 1;
            files.delete(remote, true);
            System.out.println("done");
        }
        return 0;
    }

    public static void main(String[] arguments) {
        int status = 1;
        try {
            status = ToolRunner.run(new PythonJobs(), arguments);
        } catch (Throwable error) {
            error.printStackTrace();
        }
        System.exit(status);  // Hadoop's threads would keep it alive
    }
}
